import asyncio
import random
from collections import Counter

import pytest

from hookline.sharing.serving import for_everyone, served_tenant
from hookline.sharing.turns import Turns


async def use(turns, tenant, order):
    async with turns.place(tenant):
        order.append(tenant)
        await asyncio.sleep(0)


async def test_tenants_with_backlogs_alternate():
    turns, order = Turns(1, 1), []
    await asyncio.gather(*(use(turns, tenant, order) for tenant in "aaaabbbb"))
    assert "".join(order) == "abababab"


async def test_a_tenant_that_seldom_asks_does_not_wait_for_a_whole_round():
    turns, order = Turns(1, 1), []
    busy = asyncio.gather(*(use(turns, tenant, order) for tenant in range(100) for _ in range(5)))
    while len(order) < 250:
        await asyncio.sleep(0)
    asked_at = len(order)
    await use(turns, "quiet", order)
    await busy
    assert order.index("quiet") <= asked_at + 2


async def test_a_tenant_at_its_bound_leaves_places_to_others():
    turns = Turns(3, 2)
    greedy = [asyncio.create_task(turns.take("a")) for _ in range(3)]
    await asyncio.sleep(0)
    await turns.take("b")
    assert [task.done() for task in greedy] == [True, True, False]
    turns.give_back("a")
    await greedy[2]


@pytest.mark.parametrize("seed", range(30))
async def test_bounds_hold_and_no_place_is_lost_through_cancels(seed):
    chance, turns, held = random.Random(seed), Turns(4, 2), Counter()

    async def work(tenant):
        for _ in range(chance.randrange(20)):
            await asyncio.sleep(0)
        async with turns.place(tenant):
            held[tenant] += 1
            try:
                assert held[tenant] <= 2
                assert held.total() <= 4
                await asyncio.sleep(0)
            finally:
                held[tenant] -= 1

    tasks = [asyncio.create_task(work(chance.randrange(5))) for _ in range(100)]
    for task in chance.sample(tasks, 40):
        await asyncio.sleep(0)
        task.cancel()
    ends = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 10)
    assert not [end for end in ends if isinstance(end, Exception)]
    await asyncio.wait_for(asyncio.gather(*map(turns.take, "wxyz")), 10)
    assert turns.waiting == 0


async def test_a_task_for_everyone_serves_no_tenant():
    async def served():
        return served_tenant.get()

    served_tenant.set("a")
    assert await asyncio.create_task(served()) == "a"
    assert await asyncio.create_task(served(), context=for_everyone()) is None
