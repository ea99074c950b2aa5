from hookline.model.topics import Topic
from hookline.runner.runner import Runner
from hookline.runner.service import Service
from hookline.runner.worker import Worker
from hookline.runtime import Runtime


def executor(runtime: Runtime, runner: Runner) -> Service:
    return Service([Worker(runtime, Topic.BATCHES, runner.wake)])
