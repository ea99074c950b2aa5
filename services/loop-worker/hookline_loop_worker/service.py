from hookline.model.messages import ElementRange, Wake
from hookline.model.topics import Topic
from hookline.runner.runner import Runner
from hookline.runner.service import Service
from hookline.runner.worker import Worker
from hookline.runtime import Runtime


def loop_worker(runtime: Runtime, runner: Runner) -> Service:
    async def handle(message: ElementRange | Wake) -> None:
        await (runner.run_range(message) if isinstance(message, ElementRange) else runner.wake(message))

    return Service([Worker(runtime, Topic.ELEMENTS, handle)])
