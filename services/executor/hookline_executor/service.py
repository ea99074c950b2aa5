from collections.abc import Awaitable

from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.lines import review_lines
from hookline.core.runner.runner import Runner
from hookline.core.worker.fair_worker import FairWorker, Release
from hookline.core.worker.service import Service
from hookline.features.schedules.running import advance_run
from hookline.model.messages import PermitDue, RunDue, Wake
from hookline.model.topics import Topic
from hookline.runtime import Runtime


def executor(runtime: Runtime, runner: Runner) -> Service:
    def handle(message: Wake | RunDue | PermitDue, _: Release) -> Awaitable[None]:
        if isinstance(message, Wake):
            return review_lines(runtime, message) if message.lines_of else runner.wake(message)
        if isinstance(message, RunDue):
            return advance_run(runtime, message)
        return runtime.journal.commit(
            [ChangeGate(MemberKey(message.tenant, message.batch, message.gate, message.round))]
        )

    return Service([FairWorker(runtime, Topic.BATCHES, handle)])
