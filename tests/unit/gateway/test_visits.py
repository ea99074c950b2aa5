"""What one tenant's requests can take of a gateway."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from hookline.sharing.serving import served_tenant
from hookline_gateway.api.callers.visits import QUERIES_OF_A_TENANT, Purpose, TooManyOpenError, Visits
from hookline_gateway.api.protocol.holding import HELD_AT_FULL_PACE, hold_while
from hookline_gateway.api.protocol.problems import answer_error


async def enter(visits, tenant, purpose=Purpose.QUERY):
    async with visits.visit(tenant, purpose):
        return served_tenant.get()


async def test_a_tenant_s_queries_wait_for_its_own_only():
    visits = Visits(1_000)
    async with AsyncExitStack() as stack:
        for _ in range(QUERIES_OF_A_TENANT):
            await stack.enter_async_context(visits.visit("loud", Purpose.QUERY))
        waiting = asyncio.create_task(enter(visits, "loud"))
        assert await asyncio.create_task(enter(visits, "quiet")) == "quiet"
        assert await enter(visits, "loud", Purpose.EVENTS) == "loud"
        assert not waiting.done()
    assert await waiting == "loud"


async def test_too_many_open_requests_are_refused_for_that_tenant_and_door_only():
    visits = Visits(1)
    async with visits.visit("loud", Purpose.WEB):
        with pytest.raises(TooManyOpenError, match="HOOKLINE_MAX_OPEN_REQUESTS") as refusal:
            await enter(visits, "loud", Purpose.WEB)
        assert [await enter(visits, "loud"), await enter(visits, "quiet", Purpose.WEB)] == ["loud", "quiet"]
    assert await enter(visits, "loud", Purpose.WEB) == "loud"
    answer = await answer_error(None, refusal.value)
    assert (answer.status_code, answer.headers["retry-after"]) == (429, "1")


async def test_held_requests_take_no_place_and_poll_less_the_more_they_are():
    visits, sleeps = Visits(1_000), asyncio.Queue()

    class StoppedClock:
        def now_ms(self):
            return 0

        async def sleep_until(self, at_ms):
            sleeps.put_nowait(at_ms)
            await asyncio.Event().wait()

    async def hold(tenant):
        async with visits.visit(tenant, Purpose.QUERY) as visit:
            await hold_while(lambda: asyncio.sleep(0, True), 60, visit, StoppedClock())

    held = [asyncio.create_task(hold("loud")) for _ in range(HELD_AT_FULL_PACE + 300)]
    assert max([await sleeps.get() for _ in held]) == 300
    held.append(asyncio.create_task(hold("quiet")))
    assert await sleeps.get() == 2
    assert await enter(visits, "loud") == "loud"
    for task in held:
        task.cancel()
    await asyncio.wait(held)
