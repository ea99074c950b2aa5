"""Several processes, each with a journal and a pool of its own, at the same gates in PostgreSQL."""

import asyncio
import contextlib
import random
from collections import defaultdict

import pytest

from hookline.core.gates.admission import queue_batch
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.tables import gate_members, gates
from hookline.core.journal import outbox
from hookline.core.streams.batches import create_batch
from hookline.model.codec import decode_message
from hookline.model.entries import Ended, Held, Started, Status
from hookline.model.errors import StateError
from hookline.model.events import Event
from hookline.model.messages import PermitDue
from tests.integration.core.parts import TENANT, new_runtime, rows_of, save_job, state_of
from tests.support.actions import fail, render

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)

KEY = "{{ event.getData() }}"
PAUSE = {"name": "pause", "type": "delay", "seconds": 600}


class Cluster:
    """Each message goes at once to two processes. Nothing is tried again, so a deadlock fails the test."""

    def __init__(self, runtimes, clock):
        self.runtimes = runtimes
        self.clock = clock
        self.random = random.Random(5)
        self._runners = {runtime: runtime.runner for runtime in runtimes}
        self._tasks = []
        for runtime in runtimes:
            runtime.journal._send = self._send

    def _send(self, rows):
        self._tasks += [asyncio.create_task(self._deliver(row)) for row in rows]

    async def _deliver(self, row):
        message, runtimes = decode_message(row.body), self.random.sample(self.runtimes, 2)
        await outbox.delete_sent(runtimes[0].database, [(row.id, row.due_at)])
        if not isinstance(message, Event):
            await asyncio.gather(*(self._handle(runtime, message) for runtime in runtimes))

    def _handle(self, runtime, message):
        if isinstance(message, PermitDue):
            member = MemberKey(message.tenant, message.batch, message.gate, message.round)
            return runtime.journal.commit([ChangeGate(member)])
        return self._runners[runtime].wake(message)

    async def queue(self, key="", runtime=None):
        runtime = runtime or self.random.choice(self.runtimes)
        catalog = await runtime.catalogs.get(TENANT)
        saved = catalog.job("main")
        batch = create_batch(
            runtime.streams, saved, Event(TENANT, "manual", "test", self.clock.now_ms(), "0" * 32, data=key)
        )
        await queue_batch(batch, catalog, saved.job)
        await batch.commit()
        return batch.id

    async def queue_all(self, keys, count):
        """The batches of each key, in line. Each round meets all the gates from all the processes, in no one order."""
        lines = defaultdict(list)
        for _ in range(count):
            shuffled = self.random.sample(keys, len(keys))
            for key, batch in zip(shuffled, await asyncio.gather(*map(self.queue, shuffled)), strict=True):
                lines[key].append(batch)
        return lines

    async def cancel(self, batch):
        with contextlib.suppress(StateError):  # it has ended
            await self.random.choice(self.runtimes).batches.cancel(TENANT, batch)

    async def settle(self):
        while self._tasks:
            await self._tasks.pop()

    async def finish(self, meanwhile=None):
        database = self.runtimes[0].database
        await self.settle()
        while due_at := await outbox.next_due_at(database):
            self.clock.at_ms = max(self.clock.at_ms, due_at)
            self._send(await outbox.claim_due(database, self.clock.at_ms, 1_000))
            if meanwhile:
                await meanwhile()
            await self.settle()
        assert await rows_of(self.runtimes[0], gates) == await rows_of(self.runtimes[0], gate_members) == []

    async def times(self, batches, kind):
        """When each batch that has such an entry got its first."""
        logs = await asyncio.gather(*(self.runtimes[0].log.read(TENANT, batch) for batch in batches))
        pairs = zip(batches, logs, strict=True)
        return {batch: entry.at for batch, log in pairs for entry in reversed(log) if isinstance(entry, kind)}

    async def most_at_once(self, batches):
        starts, ends = await self.times(batches, Started), await self.times(batches, Ended)
        return max(sum(starts[each] <= at < ends[each] for each in starts) for at in starts.values())


@pytest.fixture
async def cluster(runtime, rival, database_url, tmp_path, bus, clock):
    async with new_runtime(database_url, tmp_path, bus, clock).running() as third:
        yield Cluster([runtime, rival, third], clock)


async def test_concurrency_is_never_exceeded_and_keeps_the_order(runtime, cluster):
    await save_job(runtime, PAUSE, concurrency={"limit": 2, "key": KEY})
    lines = await cluster.queue_all("abcdef", 8)
    await cluster.finish()
    for line in lines.values():
        starts = await cluster.times(line, Started)
        assert list(starts) == line == sorted(line, key=starts.get)
        assert await cluster.most_at_once(line) == 2


async def test_a_crowd_at_one_gate_leaks_no_place_while_some_are_cancelled(runtime, cluster):
    await save_job(runtime, PAUSE, concurrency={"limit": 4})
    batches = await asyncio.gather(*(cluster.queue() for _ in range(48)))
    await cluster.finish(lambda: asyncio.gather(*map(cluster.cancel, cluster.random.sample(batches, 5))))
    assert {(await state_of(runtime, batch)).status for batch in batches} == {Status.SUCCESS, Status.CANCELLED}
    assert await cluster.most_at_once(batches) == 4


async def test_a_throttle_is_never_exceeded(runtime, cluster):
    await save_job(runtime, PAUSE, concurrency={"limit": 4, "key": KEY}, throttle={"limit": 7, "per_seconds": 1_800})
    batches = await asyncio.gather(*map(cluster.queue, "abc" * 12))
    await cluster.finish()
    starts = (await cluster.times(batches, Started)).values()
    assert len(starts) == len(batches)
    assert max(sum(at <= other < at + 1_800_000 for other in starts) for at in starts) == 7


async def test_a_throttle_counts_from_the_start_however_long_the_conditions_took(runtime, cluster, monkeypatch):
    delays_ms = iter([4_000, 0])

    async def slow_conditions(*_):
        cluster.clock.at_ms += next(delays_ms, 0)

    monkeypatch.setattr("hookline.core.streams.batches.unmet_condition", slow_conditions)
    await save_job(runtime, render("a"), throttle={"limit": 1, "per_seconds": 10})
    batches = [await cluster.queue(), await cluster.queue()]
    await cluster.finish()
    first, second = (await cluster.times(batches, Started)).values()
    assert second - first >= 10_000


async def test_debounce_runs_the_last_only(runtime, cluster):
    await save_job(runtime, render("a"), debounce={"seconds": 5, "key": KEY})
    crowd = await asyncio.gather(*map(cluster.queue, "abcz" * 8))
    lines = await cluster.queue_all("abc", 3)
    await cluster.finish()
    assert len(await cluster.times(crowd, Started)) == 1  # of z, for which no later one came
    for line in lines.values():
        assert [(await state_of(runtime, batch)).status for batch in line] == [Status.SKIPPED] * 2 + [Status.SUCCESS]


async def test_a_retry_of_an_old_version_does_not_bring_back_its_limit(runtime, cluster):
    await save_job(runtime, PAUSE, fail("a"), concurrency={"limit": 5})
    old = await cluster.queue()
    await cluster.finish()
    await save_job(runtime, PAUSE, concurrency={"limit": 1})
    new = [await cluster.queue() for _ in range(3)]
    await runtime.batches.retry(TENANT, old, latest_version=False)
    await cluster.finish()
    assert await cluster.most_at_once(new) == 1


async def test_a_batch_meets_its_next_gate_with_the_newest_limit(runtime, cluster):
    await save_job(runtime, PAUSE, debounce={"seconds": 5, "key": KEY}, concurrency={"limit": 5})
    batches = await asyncio.gather(*map(cluster.queue, "abc"))
    await save_job(runtime, PAUSE, concurrency={"limit": 1})
    await cluster.finish()
    assert len(await cluster.times(batches, Held)) == 3
    assert await cluster.most_at_once(batches) == 1
