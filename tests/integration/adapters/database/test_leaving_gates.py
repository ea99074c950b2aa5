"""`hookline_leave_gate` is a second way to leave a gate, so it is held to the first."""

import random
from contextlib import AsyncExitStack

import pytest

from hookline.adapters.database.connections import Connection
from hookline.adapters.database.schema import migrate
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.leaving import FreePlace
from hookline.core.gates.tables import gate_members, gates
from hookline.core.journal.committer import IN_STEPS_FOR_MS
from hookline.core.journal.journal import Journal
from hookline.core.journal.tables import outbox
from hookline.model.codec import decode_message
from hookline.model.gates import Gate
from tests.integration.core.parts import StillClock, rows_of


class Side:
    """A journal on a database of its own."""

    def __init__(self, database):
        self.database, self.clock, self.sent = database, StillClock(), []
        self.journal = Journal(database, self.clock, self.sent.extend)

    async def after(self, writes):
        self.sent.clear()
        self.clock.at_ms += IN_STEPS_FOR_MS
        await self.journal.commit(writes)
        assert {tuple(row) for row in self.sent} <= {row[:5] for row in await rows_of(self, outbox)}
        woken = {(row.topic, row.key, decode_message(row.body)) for row in self.sent}
        return await rows_of(self, gates), await rows_of(self, gate_members), woken


@pytest.fixture
async def new_side(new_postgres_database, routed, connect):
    async with AsyncExitStack() as stack:

        async def new_side():
            await migrate(url := stack.enter_context(new_postgres_database()))
            side = Side(connect(routed(url)))
            stack.push_async_callback(side.database.close)
            return side

        yield new_side


def joining(member, permits, priority=1):
    return ChangeGate(member, Gate("concurrency", member.gate, "", permits), priority)


async def test_it_leaves_the_same_rows_and_wakes_the_same_batches(new_side):
    ours, theirs, chance, inside, wakes = await new_side(), await new_side(), random.Random(3), [], 0
    for turn in range(120):
        if len(inside) < 4 or (turn < 80 and chance.random() < 0.4):
            new = [MemberKey(chance.choice("ab"), f"{turn}.{n}", chance.choice("xy"), 1 + n % 2) for n in range(5)]
            writes = [joining(member, chance.randint(1, 3), chance.randrange(3)) for member in new]
            assert await ours.after(writes) == await theirs.after(writes)
            inside += new
            continue
        leavers = [inside.pop(chance.randrange(min(len(inside), 6))) for _ in range(chance.randint(1, 4))]
        *rows, woken = await ours.after(list(map(FreePlace, leavers)))
        *their_rows, their_woken = await theirs.after(list(map(ChangeGate, leavers)))
        # One that is admitted and leaves in the same commit may get a wake, which finds it ended.
        woken = {each for each in woken if each[2].stream not in {leaver.batch for leaver in leavers}}
        assert (rows, woken) == (their_rows, their_woken)
        wakes += len(woken)
    assert wakes > 30


async def test_it_takes_one_statement_unless_the_case_is_not_plain(new_side, monkeypatch):
    side, statements, sql = await new_side(), [], Connection.sql
    line = [MemberKey("a", str(number), "x", 1) for number in range(6)]
    await side.after([joining(member, 1) for member in line])
    monkeypatch.setattr(Connection, "sql", lambda *given: statements.append(given[1]) or sql(*given))

    async def leave(member):
        statements.clear()
        *_, woken = await side.after([FreePlace(member)])
        return sorted(wake.stream for *_, wake in woken), sum("gate" in statement for statement in statements) == 1

    assert await leave(line[0]) == (["1"], True)
    assert await leave(line[0]) == ([], False)
    async with side.database.transaction() as connection:
        await connection.sql("UPDATE gates SET permits = 3")
    assert await leave(line[1]) == (["2", "3", "4"], False)
    assert [await leave(member) for member in line[2:]] == [(["5"], True)] + [([], True)] * 3
    assert await rows_of(side, gates) == []


@pytest.mark.parametrize("analysed_rows", [0, 100])
async def test_plans_that_were_made_for_a_small_table_read_only_their_own_rows(
    fresh_postgres_url, connect, analysed_rows
):
    await migrate(fresh_postgres_url)
    leave = "SELECT count(*) FROM generate_series(1, 10) n, hookline_leave_gate('a', n::text, 'x', 1)"
    pages = "SELECT sum(pg_stat_get_xact_blocks_fetched(indexrelid)) FROM pg_index WHERE indrelid = $1::text::regclass"

    async def pages_read_with(count):
        await connection.sql(f"INSERT INTO gates VALUES ('a', 'x', 1, 1, {count - 1}, {count})")
        await connection.sql(
            f"INSERT INTO gate_members SELECT 'a', n::text, 'x', 1, n = 1, n, 1 FROM generate_series(1, {count}) n"
        )
        [(before,)] = await connection.sql(pages, ("gate_members",))
        await connection.sql(leave)
        return (await connection.sql(pages, ("gate_members",)))[0][0] - before

    async with connect(fresh_postgres_url, statement_timeout_s=None).session() as connection:
        others = f"SELECT md5(n::text), '', md5(n::text), 1, true, n, 1 FROM generate_series(1, {analysed_rows}) n"
        await connection.sql(f"INSERT INTO gate_members {others}")
        await connection.sql("VACUUM ANALYZE")
        await connection.begin_with({"plan_cache_mode": "force_generic_plan"})
        await pages_read_with(10)
        assert 0 < await pages_read_with(50_000) < 200
