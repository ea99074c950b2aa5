"""Puts the executor together: a worker that hands each message of the batches topic to its handler."""

from collections.abc import Awaitable

from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.lines import review_lines
from hookline.core.worker.fair_worker import Release
from hookline.core.worker.service import Service
from hookline.model.messages import PermitDue, RunDue, Wake
from hookline.model.topics import Topic
from hookline.runtime import Runtime


def executor(runtime: Runtime) -> Service:
    runner = runtime.runner

    def handle(message: Wake | RunDue | PermitDue, _: Release) -> Awaitable[None]:
        if isinstance(message, Wake):
            return (
                review_lines(runtime.database, runtime.journal, message) if message.lines_of else runner.wake(message)
            )
        if isinstance(message, RunDue):
            return runtime.run_driver.advance(message)
        return runtime.journal.commit(
            [ChangeGate(MemberKey(message.tenant, message.batch, message.gate, message.round))]
        )

    return Service([runtime.worker(Topic.BATCHES, handle)])
