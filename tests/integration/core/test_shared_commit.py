"""What one tenant can do to the commit that all share."""

import asyncio
from dataclasses import dataclass, field

import pytest

from hookline.adapters.database.connections import Connection
from hookline.adapters.database.database import LockedError
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.journal import journal
from hookline.core.journal.once import EventSeen
from hookline.core.journal.tables import events
from hookline.core.journal.writes import ConflictError, Group, Turn, Write
from hookline.model.codec import decode_message
from hookline.model.errors import LimitError
from hookline.model.gates import Gate
from tests.integration.core.parts import for_tenant, rows_of

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@dataclass
class Witness(Write):
    """Notes, for each transaction that it is tried in, how many of its kind that holds."""

    turn = Turn.DEAD_LETTER  # the first

    tries: list = field(default_factory=list)

    @classmethod
    async def apply(cls, group, writes):
        for write in writes:
            write.tries.append(len(writes))
        return ()


@dataclass
class Sleep(Write):
    turn = Turn.UNGUARDED

    @classmethod
    async def apply(cls, group, writes):
        await group.connection.sql("SELECT pg_sleep(60)")


def commit(runtime, tenant, *writes):
    return for_tenant(tenant, runtime.journal.commit(writes))


def seen(tenant, event, at=1):
    return EventSeen(tenant, str(event), at, "{}")


async def kinds_of(tasks):
    return {outcome and type(outcome) for outcome in await asyncio.gather(*tasks, return_exceptions=True)}


async def test_a_transition_does_not_wait_behind_another_tenant_s_thousands(runtime):
    many = [commit(runtime, "a", Witness()) for _ in range(5 * journal.MOST_GROUP_WRITES)]
    await commit(runtime, "b", witness := Witness())
    assert sum(task.done() for task in many) <= journal.MOST_GROUP_WRITES
    assert len(witness.tries) == 1
    assert await kinds_of(many) == {None}


async def test_a_transition_that_is_larger_than_a_group_shares_no_commit(runtime):
    large = [Witness() for _ in range(journal.MOST_GROUP_WRITES + 1)]
    await asyncio.gather(commit(runtime, "b", witness := Witness()), commit(runtime, "a", *large))
    assert witness.tries == [1]


async def test_a_flood_of_duplicates_has_others_try_twice_at_most_and_lets_its_own_new_events_through(runtime):
    await commit(runtime, "a", *(seen("a", number) for number in range(10)))

    async def repeat(number):
        while True:
            with pytest.raises(ConflictError):
                await runtime.journal.commit([seen("a", number % 10)])

    flood = [for_tenant("a", repeat(number)) for number in range(30)]
    async with asyncio.timeout(20):
        for number in range(10, 20):
            await commit(runtime, "b", witness := Witness(), seen("b", number))
            assert len(witness.tries) <= 2
            await commit(runtime, "a", seen("a", number))
    for task in flood:
        task.cancel()
    assert await kinds_of(flood) == {asyncio.CancelledError}


async def test_a_tenant_s_bad_values_are_searched_for_apart_and_it_comes_back_later(runtime, clock):
    async def tries_beside(*others):
        tasks = [commit(runtime, "a", Witness(), other) for other in others]
        await commit(runtime, "b", witness := Witness())
        await kinds_of(tasks)
        return witness.tries

    bad = [seen("a", number, None if number % 2 else 1) for number in range(40)]
    assert await tries_beside(*bad) == [41, 1]
    assert len(await rows_of(runtime, events)) == 20
    assert await tries_beside(*bad[1::2]) == [1]
    clock.at_ms += journal.KEEP_APART_MS
    assert await tries_beside(seen("a", "good")) == [2]


async def test_however_many_tenants_have_bad_values_another_is_tried_a_bounded_number_of_times(runtime):
    bad = [commit(runtime, f"a{number}", seen(f"a{number}", 1, None)) for number in range(60)]
    await commit(runtime, "b", witness := Witness())
    assert len(witness.tries) <= journal.PATIENCE + 1
    assert None not in await kinds_of(bad)


@on_postgres
@pytest.mark.parametrize("is_released", [True, False])
async def test_a_locked_row_holds_up_only_the_transition_that_needs_it(runtime, rival, clock, monkeypatch, is_released):
    monkeypatch.setitem(journal.APART_LIMITS_MS, "lock_timeout", 500 if is_released else 20)
    async with rival.database.transaction() as connection:
        await EventSeen.apply(Group(connection, clock), [seen("a", "locked", at=-(2**40))])
        stuck, free = commit(runtime, "a", seen("a", "locked")), commit(runtime, "a", seen("a", "free"))
        await commit(runtime, "b", first := Witness())
        await commit(runtime, "b", second := Witness())
        assert (len(first.tries), len(second.tries), stuck.done()) == (2, 1, False)
        await free
        if not is_released:
            await asyncio.wait([stuck])
    assert await kinds_of([stuck]) == {None if is_released else LockedError}


@on_postgres
async def test_a_write_that_always_times_out_fails_its_own_transition(runtime, monkeypatch):
    for limits in (journal.SHARED_LIMITS_MS, journal.APART_LIMITS_MS):
        monkeypatch.setitem(limits, "statement_timeout", 300)
    slow, others = commit(runtime, "a", Sleep()), [commit(runtime, tenant, seen(tenant, 1)) for tenant in "ab"]
    assert (await kinds_of([slow]), await kinds_of(others)) == ({LimitError}, {None})


@pytest.mark.parametrize("kind", ["concurrency", "throttle", "debounce"])
async def test_many_gates_take_as_many_statements_as_one(runtime, sent, monkeypatch, kind):
    statements, sql = [], Connection.sql
    monkeypatch.setattr(Connection, "sql", lambda *given: statements.append(given[1]) or sql(*given))
    monkeypatch.setattr(Connection, "run", None)

    async def statements_for(keys):
        def change(batch, key, joins=True):
            gate = Gate(kind, key, key, 1, 1_000) if joins else None
            return ChangeGate(MemberKey("a", f"{key}.{batch}", key, 1), gate, until=runtime.clock.now_ms() + 1_000)

        statements.clear()
        for batch in range(3):
            await commit(runtime, "a", *(change(batch, key) for key in keys))
        sent.clear()
        await commit(runtime, "a", *(change(0, key, joins=False) for key in keys))
        next_in_line = [] if kind == "debounce" else [f"{key}.1" for key in keys]
        assert sorted(decode_message(row.body).stream for row in sent) == sorted(next_in_line)
        return len(statements), sum("gate" in statement for statement in statements)

    await statements_for(["first"])  # after which there is a receipt to delete
    many, many_on_gates = await statements_for([f"key{number}" for number in range(250)])
    one, one_on_gates = await statements_for(["one"])
    assert many_on_gates == one_on_gates > 0
    assert many <= one + 5  # the count includes what the process does in the background
