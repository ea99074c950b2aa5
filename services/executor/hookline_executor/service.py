"""Puts the executor together: a worker that hands each message of the batches topic to its handler."""

from collections.abc import Awaitable

from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.lines import review_lines
from hookline.core.subscriptions.waking import WakeNextPage
from hookline.core.worker.service import Service
from hookline.model.messages import CancelDue, ConnectionDue, PermitDue, RunDue, Wake, WakesDue
from hookline.model.topics import Topic
from hookline.runtime import Runtime


def executor(runtime: Runtime) -> Service:
    return Service([runtime.worker(Topic.BATCHES, lambda message, _: handle_message(runtime, message))])


def handle_message(
    runtime: Runtime, message: Wake | RunDue | PermitDue | CancelDue | WakesDue | ConnectionDue
) -> Awaitable[None]:
    match message:
        case Wake(lines_of=str()):
            return review_lines(runtime.database, runtime.journal, message)
        case Wake():
            return runtime.runner.wake(message)
        case RunDue():
            return runtime.run_driver.advance(message)
        case PermitDue(tenant, batch, gate, round_):
            return runtime.journal.commit([ChangeGate(MemberKey(tenant, batch, gate, round_))])
        case CancelDue():
            return runtime.batches.cancel_by_event(message)
        case ConnectionDue():
            return runtime.connections.look(message)
        case WakesDue():
            return runtime.journal.commit([WakeNextPage(message)])
