"""The workloads in Temporal's fastest form: local activities, eager starts and no workflow sandbox.

Only the queued latency starts its workflows through the task queue.
"""

import asyncio
import secrets
from datetime import timedelta
from typing import Any

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from peer_run import PeerTask, run_task, sink_of
from sink_server import SinkClient
from workloads import Row

QUEUE = "bench"
SLOTS = 200
POLLERS = 16
STEP_TIMEOUT = timedelta(minutes=1)


class Steps:
    def __init__(self, sink: SinkClient) -> None:
        self._sink = sink

    @activity.defn
    async def prepare(self, number: int) -> str:
        return f"order-{number}"

    @activity.defn
    async def send(self, label: str) -> Any:
        return await self._sink.send(label)

    @activity.defn
    async def summarise(self, answer: Any) -> str:
        return f"done-{answer['ok']}"


async def step(name: str, argument: object) -> Any:
    return await workflow.execute_local_activity(name, argument, start_to_close_timeout=STEP_TIMEOUT)


@workflow.defn
class Pipeline:
    @workflow.run
    async def run(self, number: int) -> Any:
        label = await step("prepare", number)
        answer = await step("send", label)
        return await step("summarise", answer)


@workflow.defn
class FanOut:
    @workflow.run
    async def run(self, count: int) -> int:
        answers = await asyncio.gather(*(step("send", f"item-{number}") for number in range(count)))
        return sum(answer["ok"] for answer in answers)


@workflow.defn
class OneStep:
    @workflow.run
    async def run(self, number: int) -> Any:
        return await step("prepare", number)


async def main(task: PeerTask) -> None:
    client = await Client.connect(task.server)
    kind = Pipeline if task.row.is_pipeline else OneStep if task.row.is_latency else FanOut
    is_eager = task.row is not Row.LATENCY_QUEUED
    queue = f"{QUEUE}-{task.row}"  # so that no task goes to a poll left by an earlier process

    async def run(number: int) -> object:
        return await client.execute_workflow(
            kind.__name__, number, id=secrets.token_hex(16), task_queue=queue, request_eager_start=is_eager
        )

    async with sink_of(task) as sink:
        steps = Steps(sink)
        async with Worker(
            client,
            task_queue=queue,
            workflows=[kind],
            activities=[steps.prepare, steps.send, steps.summarise],
            no_remote_activities=True,
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(POLLERS),
            max_concurrent_workflow_tasks=SLOTS,
            max_concurrent_local_activities=SLOTS,
        ):
            await run_task(task, sink, run)


if __name__ == "__main__":
    uvloop.run(main(PeerTask.from_arguments()))
