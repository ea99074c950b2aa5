"""Puts the loop worker together: a worker on the elements topic."""

from hookline.core.worker.fair_worker import Release
from hookline.core.worker.service import Service
from hookline.model.messages import ElementRange, Wake
from hookline.model.topics import Topic
from hookline.runtime import Runtime


def loop_worker(runtime: Runtime) -> Service:
    runner = runtime.runner

    async def handle(message: ElementRange | Wake, release: Release) -> None:
        await (runner.run_range(message, release) if isinstance(message, ElementRange) else runner.wake(message))

    return Service([runtime.worker(Topic.ELEMENTS, handle)])
