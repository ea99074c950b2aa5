from collections.abc import Awaitable

from hookline.model.messages import RunDue, Wake
from hookline.model.topics import Topic
from hookline.runner.runner import Runner
from hookline.runner.service import Service
from hookline.runner.worker import Worker
from hookline.runtime import Runtime
from hookline.schedules.running import advance_run


def executor(runtime: Runtime, runner: Runner) -> Service:
    def handle(message: Wake | RunDue) -> Awaitable[None]:
        return runner.wake(message) if isinstance(message, Wake) else advance_run(runtime, message)

    return Service([Worker(runtime, Topic.BATCHES, handle)])
