import asyncio
import socket
import threading

import pytest

from hookline.adapters.http.names import MOST_LOOKUPS_EACH, Names
from hookline.sharing.serving import served_tenant

FOUND = [(socket.AF_INET, "127.0.0.1")]


@pytest.fixture
async def asked(monkeypatch):
    """The names that the system was asked for. Those that start with `hang` are answered when the test has ended."""
    asked, has_ended = [], threading.Event()

    def ask_system(host, _):
        asked.append(host)
        if host == "unknown":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        if host.startswith("hang"):
            has_ended.wait()
        return FOUND

    monkeypatch.setattr("hookline.adapters.http.names._ask_system", ask_system)
    yield asked
    has_ended.set()


def look_up(names, tenant, host):
    async def as_tenant():
        served_tenant.set(tenant)
        return await names.look_up(host, socket.AF_UNSPEC)

    return asyncio.create_task(as_tenant())


async def test_names_that_hang_delay_no_other_tenant_even_for_a_name_that_both_want(asked):
    names = Names()
    stuck = [look_up(names, f"a{tenant}", f"hang{tenant}.{n}") for tenant in range(10) for n in range(20)]
    stuck.append(look_up(names, "a0", "shared"))
    assert await look_up(names, "b", "shared") == FOUND
    assert not any(task.done() for task in stuck)
    for task in stuck:
        task.cancel()


async def test_a_look_up_that_is_given_up_keeps_its_place_until_its_thread_ends(asked):
    names = Names()
    for number in range(2 * MOST_LOOKUPS_EACH):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(look_up(names, "a", f"hang{number}"), 0.01)
    assert set(asked) <= {f"hang{number}" for number in range(MOST_LOOKUPS_EACH)}


async def test_an_answer_is_shared_and_kept_but_a_failure_is_not(asked):
    names = Names()
    assert await asyncio.gather(*(look_up(names, tenant, "known") for tenant in "ab" * 10)) == [FOUND] * 20
    for _ in range(2):
        await look_up(names, "a", "known")
        with pytest.raises(socket.gaierror):
            await look_up(names, "a", "unknown")
    assert asked == ["known", "unknown", "unknown"]


async def test_the_system_is_asked():
    assert await Names().look_up("127.0.0.1", socket.AF_UNSPEC) == FOUND
