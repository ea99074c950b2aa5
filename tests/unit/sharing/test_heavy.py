import asyncio
import threading
from contextvars import copy_context

import pytest

from hookline.adapters.http.receiving import read_response_body
from hookline.model.limits import Limits
from hookline.model.slicing import PIECE_SIZE, give_way, is_sliced
from hookline.sharing.heavy import run_heavy, run_on, run_sized
from hookline.sharing.pacing import LONE_SLICE_US, SLICE_US, pace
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


async def test_a_tenant_that_is_alone_has_long_slices_until_another_comes():
    steps = []

    async def work():
        while True:
            await pace(SLICE_US)
            steps[-1] += 1

    async def most_steps_in_a_pass():
        steps.clear()
        for _ in range(100):
            steps.append(0)
            await asyncio.sleep(0)
        return max(steps)

    busy = start("busy", work())
    assert await most_steps_in_a_pass() == LONE_SLICE_US / SLICE_US
    await start("quiet", pace(1))
    assert 0 < await most_steps_in_a_pass() <= MOST_IN_A_SLICE
    busy.cancel()


async def test_large_bodies_that_arrive_together_are_taken_in_by_slices():
    taken = []

    async def chunks():
        yield bytes(1 << 20)

    async def take_in(name):
        taken.append((name, len(await read_response_body(chunks(), [], Limits()))))

    busy = [start("busy", take_in("busy")) for _ in range(50)]
    await asyncio.gather(*busy, start("quiet", take_in("quiet")))
    assert taken.index(("quiet", 1 << 20)) <= 2 and len(taken) == 51


async def test_a_cancelled_waiter_holds_up_nobody():
    tasks = [start("a", pace(SLICE_US)) for _ in range(20)]
    await asyncio.sleep(0)
    for task in tasks[:-1]:
        task.cancel()
    assert await asyncio.wait_for(tasks[-1], 10) is None
