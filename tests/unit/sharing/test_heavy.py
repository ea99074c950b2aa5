import asyncio
import threading
from contextvars import copy_context

import pytest

from hookline.model.slicing import PIECE_SIZE, give_way, is_sliced
from hookline.sharing.heavy import run_heavy, run_on, run_sized
from hookline.sharing.pacing import SLICE_US, pace
from hookline.sharing.serving import served_tenant
from hookline.sharing.slices import LONGEST_SLICE_S, next_slice

MOST_IN_A_SLICE = LONGEST_SLICE_S * 1e6 / SLICE_US


def start(tenant, work):
    context = copy_context()
    context.run(served_tenant.set, tenant)
    return asyncio.create_task(work, context=context)


class Endless:
    def __init__(self):
        self.steps = 0
        self.ended = threading.Event()

    def __call__(self):
        try:
            while True:
                self.steps += 1
                give_way()
        finally:
            self.ended.set()


async def test_long_work_of_others_does_not_keep_a_tenant_waiting_and_ends_when_given_up():
    works = [Endless() for _ in range(6)]
    tasks = [start(f"greedy-{number}", run_heavy(work)) for number, work in enumerate(works)]
    while not all(work.steps for work in works):
        await asyncio.sleep(0.001)
    assert await start("quiet", run_heavy(sum, range(10))) == 45
    for task in tasks:
        task.cancel()
    assert all([await asyncio.to_thread(work.ended.wait, 10) for work in works])


async def test_work_stands_still_outside_its_slices(monkeypatch):
    monkeypatch.setattr("hookline.sharing.heavy.OVERRUN_S", 30)
    task = start("a", run_heavy(work := Endless()))
    while not work.steps:
        await asyncio.sleep(0.001)
    async with next_slice():
        steps = work.steps
        await asyncio.sleep(0.02)
        assert work.steps == steps
    task.cancel()


async def test_an_error_reaches_the_caller_and_frees_the_turn():
    with pytest.raises(ValueError, match="invalid literal"):
        await run_heavy(int, "x")
    assert await run_heavy(int, "1") == 1


async def test_only_large_work_leaves_the_event_loop():
    assert not await run_sized(PIECE_SIZE, is_sliced) and await run_sized(PIECE_SIZE + 1, is_sliced)
    assert not await run_on({"a": [1]}, is_sliced) and await run_on({"a": [1] * PIECE_SIZE}, is_sliced)


@pytest.mark.parametrize(("tasks", "each"), [(1, 200), (200, 1)])
async def test_many_small_things_let_the_loop_and_other_tenants_in(tasks, each):
    done = []

    async def work(name, times):
        for _ in range(times):
            await pace(SLICE_US)
            done.append(name)

    busy = [start("busy", work("busy", each)) for _ in range(tasks)]
    await asyncio.gather(start("quiet", work("quiet", 1)), *busy)
    assert done.index("quiet") <= 2 * MOST_IN_A_SLICE and done.count("busy") == 200


async def test_a_cancelled_waiter_holds_up_nobody():
    tasks = [start("a", pace(SLICE_US)) for _ in range(20)]
    await asyncio.sleep(0)
    for task in tasks[:-1]:
        task.cancel()
    assert await asyncio.wait_for(tasks[-1], 10) is None
