import asyncio
import json
import random
import sys

import pytest
from structlog.testing import capture_logs

from hookline.model.errors import LimitError, UnavailableError
from hookline.sharing import spooling
from hookline.sharing.copies import SharedCopies
from hookline.sharing.holding import TimeoutBesidesMemory, check_not_too_large, hold, hold_result, page_by_page, weigh
from hookline.sharing.memory import Memory

MIB = 1 << 20
PROCESS, TENANT = 342 * MIB, 256 * MIB  # the bounds at a limit of 1 GiB


@pytest.fixture
def memory():
    memory = Memory(1024 * MIB)
    yield memory
    assert not memory.held_by_tenant()


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


class Holders:
    """Work that takes some memory, and keeps it until the block ends."""

    def __init__(self, memory):
        self.memory, self.admitted, self.tasks, self.may_end = memory, [], [], asyncio.Event()

    async def add(self, tenant, size, count=1):
        async def work():
            with self.memory.holding(tenant):
                await hold(size)
                self.admitted.append(tenant)
                await self.may_end.wait()

        self.tasks += [asyncio.create_task(work()) for _ in range(count)]
        await settle()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.may_end.set()
        await asyncio.wait_for(asyncio.gather(*self.tasks), 10)


async def test_a_tenant_waits_at_its_bound_and_is_named_while_another_goes_on(memory):
    async with Holders(memory) as holders:
        with capture_logs() as lines:
            await holders.add("a", 10 * MIB, count=200)
        await holders.add("b", 10 * MIB)
        assert (holders.admitted.count("a"), holders.admitted.count("b")) == (20, 1)
        assert [(line["event"], line["tenant"]) for line in lines] == [("memory.waiting", "a")]


async def test_small_and_light_work_does_not_wait_behind_a_full_process(memory):
    async with Holders(memory) as holders:
        await holders.add("a", 500 * MIB, count=2)
        await holders.add("a", 10_000, count=100)
        await holders.add("b", 2 * MIB)
        await holders.add("c", 20 * MIB)
        assert memory.waiting_by_tenant() == {"a": 1, "c": 1}


async def test_waiting_tenants_get_room_in_turn(memory):
    async with Holders(memory) as holders:
        await holders.add("first", 500 * MIB)
        for tenant in "abc":
            await holders.add(tenant, 400 * MIB, count=3)
    assert "".join(holders.admitted[1:]) == "abcabcabc"


@pytest.mark.parametrize("seed", range(20))
async def test_work_that_grows_nests_and_shares_always_ends_and_stays_near_the_bound(memory, seed):
    chance, copies, peak = random.Random(seed), SharedCopies(), 0

    async def grow():
        nonlocal peak
        for _ in range(chance.randrange(1, 3)):
            await hold(chance.choice([1_000, MIB, 20 * MIB, 50 * MIB]))
            peak = max(peak, memory.held_by_tenant().total())
            for _ in range(chance.randrange(4)):
                await asyncio.sleep(0)

    async def work(tenant, may_nest):
        with memory.holding(tenant):
            await grow()
            await copies.get((tenant, chance.randrange(8)), grow)
            if may_nest:
                await asyncio.gather(*(work(tenant, False) for _ in range(chance.randrange(4))))

    await asyncio.wait_for(asyncio.gather(*(work(chance.choice("abc"), True) for _ in range(40))), 20)
    light, one_chain = 64 * MIB, 4 * 100 * MIB
    assert TENANT < peak <= PROCESS + light + one_chain


async def test_a_shared_value_is_made_and_counted_once(memory):
    copies, made, all_have_it = SharedCopies(), [], asyncio.Barrier(10)

    async def make():
        await hold(400 * MIB)
        made.append(value := object())
        return value

    async def work():
        with memory.holding("a"):
            value = await copies.get("key", make)
            assert memory.held_by_tenant() == {"a": 400 * MIB}
            await all_have_it.wait()
            return value

    assert set(await asyncio.wait_for(asyncio.gather(*(work() for _ in range(10))), 10)) == set(made)
    assert len(made) == 1


async def test_a_value_that_is_kept_for_later_gives_way(memory):
    with memory.holding("a"):
        await SharedCopies(keep_s=60).get("key", lambda: hold(400 * MIB))
    assert memory.held_by_tenant() == {"a": 400 * MIB}
    with memory.holding("b", patience_s=1):
        await hold(100 * MIB)
        assert memory.held_by_tenant() == {"b": 100 * MIB}


async def test_a_request_gives_up_after_its_patience(memory):
    async with Holders(memory) as holders:
        await holders.add("a", 500 * MIB)
        with memory.holding("a", patience_s=0.01), pytest.raises(UnavailableError, match="HOOKLINE_MEMORY_LIMIT_BYTES"):
            await hold(50 * MIB)


async def test_a_result_that_does_not_fit_is_made_again_when_it_does(memory):
    made = []

    async def make():
        made.append(memory.held_by_tenant()["a"])
        return "large"

    async def work():
        with memory.holding("a"):
            return await hold_result(make, lambda _: 50 * MIB)

    async with Holders(memory) as holders:
        await holders.add("a", 500 * MIB)
        task = asyncio.create_task(work())
        await settle()
    assert await task == "large"
    assert made == [500 * MIB, 50 * MIB]


@pytest.mark.parametrize(("on_disk", "is_read_at_once"), [(1 << 30, True), (MIB, False)])
async def test_a_body_that_does_not_fit_waits_on_disk_and_its_timeout_stands_still(
    memory, monkeypatch, on_disk, is_read_at_once
):
    monkeypatch.setattr(spooling, "MOST_SPOOLED_EACH", on_disk)
    parts, sent = [bytes([number]) * MIB for number in range(5)], []

    async def chunks():
        for part in parts:
            sent.append(part)
            yield part

    async def work():
        with memory.holding("a"):
            async with TimeoutBesidesMemory(1):
                return await spooling.gather_body(chunks(), is_parsed=False)

    async with Holders(memory) as holders:
        await holders.add("a", 500 * MIB)
        task = asyncio.create_task(work())
        await asyncio.sleep(1.1)
        assert (sent == parts) == is_read_at_once
        assert memory.held_by_tenant() == {"a": 500 * MIB}
    assert await task == b"".join(parts)
    assert not memory.spooled


async def test_pages_are_given_back(memory):
    async def pages():
        for number in range(100):
            await hold(20 * MIB)
            yield number

    with memory.holding("a") as holding:
        assert {holding.size async for _ in page_by_page(pages())} == {20 * MIB}


async def test_work_that_has_outgrown_the_process_is_refused(memory):
    with memory.holding("a"):
        await hold(700 * MIB)
        check_not_too_large()
        await hold(100 * MIB)
        with pytest.raises(LimitError, match="HOOKLINE_MEMORY_LIMIT_BYTES"):
            check_not_too_large()


@pytest.mark.parametrize("item", [{}, [], 1_000, "ab", {"id": 1_000, "name": "someone"}, {"a": {"a": []}}, "x" * 500])
def test_the_weight_is_near_what_parsing_takes(item):
    def size_of(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return sys.getsizeof(value) + sum(map(size_of, inner))

    text = json.dumps([item] * 2_000, separators=(",", ":"))
    assert 0.9 < weigh(text) / size_of(json.loads(text)) < 3
