"""The workloads in DBOS's fastest form: asynchronous workflows, started in the process that runs them.

The fan-out is concurrent steps of one workflow. Only the queued latency goes through a queue.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop
from dbos import DBOS

from peer_run import PeerTask, run_task, sink_of
from sink_server import SinkClient
from workloads import Row

CONNECTIONS = 20
THREADS = 3
POLL_S = 0.002

Workflow = Callable[[int], Coroutine[Any, Any, object]]


def define(sink: SinkClient, row: Row) -> Workflow:
    @DBOS.step()
    async def prepare(number: int) -> str:
        return f"order-{number}"

    @DBOS.step()
    async def send(label: str) -> Any:
        return await sink.send(label)

    @DBOS.step()
    async def summarise(answer: Any) -> str:
        return f"done-{answer['ok']}"

    @DBOS.workflow()
    async def pipeline(number: int) -> str:
        label = await prepare(number)
        answer = await send(label)
        return await summarise(answer)

    @DBOS.workflow()
    async def fan_out(count: int) -> int:
        answers = await asyncio.gather(*(send(f"item-{number}") for number in range(count)))
        return sum(answer["ok"] for answer in answers)

    @DBOS.workflow()
    async def one_step(number: int) -> str:
        return await prepare(number)

    return pipeline if row.is_pipeline else one_step if row.is_latency else fan_out


async def main(task: PeerTask) -> None:
    async with sink_of(task) as sink:
        workflow = define(sink, task.row)

        async def run_here(number: int) -> object:
            return await (await DBOS.start_workflow_async(workflow, number)).get_result()

        async def run_queued(number: int) -> object:
            handle = await DBOS.enqueue_workflow_async("bench", workflow, number)
            return await handle.get_result(polling_interval_sec=POLL_S)

        DBOS(
            config={
                "name": "hookline-bench",
                "system_database_url": task.server,
                "sys_db_pool_size": CONNECTIONS,
                "db_engine_kwargs": {"pool_pre_ping": False},
                "max_executor_threads": THREADS,
                "enable_otlp": False,
                "log_level": "ERROR",
            }
        )
        DBOS.launch()
        try:
            if task.row is Row.LATENCY_QUEUED:
                await DBOS.register_queue_async("bench", polling_interval_sec=POLL_S)
            await run_task(task, sink, run_queued if task.row is Row.LATENCY_QUEUED else run_here)
        finally:
            DBOS.destroy()


if __name__ == "__main__":
    uvloop.run(main(PeerTask.from_arguments()))
