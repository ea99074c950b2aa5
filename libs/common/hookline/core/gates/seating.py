"""Finds the batch that each event of a job with `group` goes to.

An event names its batch in the commit that dispatches it, so the batch has to be known before. A process therefore
works out what a group will be once the commits that it has under way are done, and they can share one transaction. The
group's row has the last word: after a wrong guess the commit conflicts, and the row is read again.
"""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from hookline.adapters.blobs.payloads import batch_folder
from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import fail_at_gate, gate_of, queue_batch
from hookline.core.gates.groups import ChangeGroup, GroupKey, Groups, Newcomer, OpenGroup
from hookline.core.journal.loose_blobs import ExpectBlob, KeepBlob
from hookline.core.journal.writes import Transition, Write
from hookline.core.labels.rows import LabelBatch
from hookline.core.streams.store import StreamStore
from hookline.core.streams.stream import Stream
from hookline.language.templates import TemplateError
from hookline.model.events import Match
from hookline.model.gates import Control, Gate
from hookline.model.job import Job, JobVersion
from hookline.sharing.heavy import encode_in_turn

PATIENCE_S = 1  # for the commit before one's own, which may be waiting for memory that this one holds


@dataclass(slots=True)
class _Forecast:
    group: OpenGroup
    last_handed_in: asyncio.Event | None = None
    users: int = 0


class _Candidate(NamedTuple):
    """A new batch, which is kept only if its event begins a group."""

    batch: Stream
    job: Job
    gate: Gate
    event_text: str
    newcomer: Newcomer


class Seated(NamedTuple):
    matches: list[Match]
    batches: list[Stream]  # those that are in no group, and are still to be queued
    writes: list[Write]


class Seats:
    """One process's forecasts of the groups that it is adding events to."""

    def __init__(self, streams: StreamStore, database: Database) -> None:
        self.streams = streams
        self.groups = Groups(database)
        self.forecasts: dict[GroupKey, _Forecast] = {}

    @contextlib.contextmanager
    def seating(self) -> Iterator["Seating"]:
        """For one transition. After a ConflictError, begin again with a new one."""
        seating = Seating(self)
        try:
            yield seating
        finally:
            seating.close()


class Seating:
    def __init__(self, seats: Seats) -> None:
        self._seats = seats
        self._streams = seats.streams
        self._used: list[_Forecast] = []
        self._earlier: list[asyncio.Event] = []
        self._handed_in = asyncio.Event()
        self._came_true = False
        self.taken = 0  # seats

    async def seat(
        self, catalog: Catalog, jobs: Sequence[JobVersion], matches: list[Match], batches: list[Stream]
    ) -> Seated:
        """Takes what matching made of one event, and puts the event into the groups of the jobs that have any."""
        grouping = {saved.job.name: saved.job for saved in jobs if saved.job.group}
        candidates, others, writes = [], [], list[Write]()
        for batch in batches:
            # If the conditions could not be evaluated, the event gets a batch of its own, which shows the error.
            if (job := grouping.get(batch.state.batch.job)) is None or not batch.state.batch.checked:
                others.append(batch)
            elif candidate := await self._candidate(batch, catalog, job):
                candidates.append(candidate)
            else:
                writes += await batch.pending()
        goes_to = {}
        self.taken += len(candidates)
        for candidate, batch_id in zip(candidates, await self._forecast(candidates), strict=True):
            goes_to[candidate.batch.id] = batch_id
            is_first = batch_id == candidate.batch.id
            writes += await (self._begin(candidate, catalog) if is_first else self._join(candidate, batch_id))
        named = [replace(match, batch=goes_to[match.batch]) if match.batch in goes_to else match for match in matches]
        return Seated(named, others, writes)

    async def commit(self, transition: Transition) -> None:
        """Commits behind the transitions whose events were seated before this one's."""
        if earlier := [each for each in self._earlier if not each.is_set()]:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_S):
                    for each in earlier:
                        await each.wait()
        self._handed_in.set()
        await self._streams.journal.commit(transition)
        self._came_true = True

    def close(self) -> None:
        self._handed_in.set()
        forecasts = self._seats.forecasts
        for forecast in self._used:
            forecast.users -= 1
            if not (forecast.users and self._came_true) and forecasts.get(forecast.group.key) is forecast:
                del forecasts[forecast.group.key]

    async def _candidate(self, batch: Stream, catalog: Catalog, job: Job) -> _Candidate | None:
        """None if the key fails to render, which ends the batch."""
        assert job.group
        try:
            gate = await gate_of(batch, catalog, Control("group", job.group.key, job.group.size, job.group.seconds))
        except TemplateError as error:
            fail_at_gate(batch, catalog, error)
            return None
        event, version = batch.state.batch.event, batch.state.job_version
        text = await encode_in_turn(event)
        alone = OpenGroup(batch.tenant, gate.id, batch.id, version, batch.priority, gate.permits, 1, len(text))
        return _Candidate(batch, job, gate, text, Newcomer(alone, self._streams.limits.max_body_bytes))

    async def _forecast(self, candidates: list[_Candidate]) -> list[str]:
        """The batch that each goes to. All are decided at one moment, so no two transitions wait for each other."""
        forecasts, read = self._seats.forecasts, dict[GroupKey, OpenGroup]()
        keys = [each.newcomer.alone.key for each in candidates]
        while unknown := [key for key in keys if key not in forecasts and key not in read]:
            read[unknown[0]] = await self._seats.groups.get(unknown[0])
        batches = []
        for key, candidate in zip(keys, candidates, strict=True):
            forecast = forecasts.get(key) or forecasts.setdefault(key, _Forecast(read[key]))
            if forecast.last_handed_in and forecast.last_handed_in is not self._handed_in:
                self._earlier.append(forecast.last_handed_in)
            forecast.group, forecast.last_handed_in = candidate.newcomer.added_to(forecast.group), self._handed_in
            forecast.users += 1
            self._used.append(forecast)
            batches.append(forecast.group.batch)
        return batches

    async def _begin(self, candidate: _Candidate, catalog: Catalog) -> list[Write]:
        batch, key = candidate.batch, candidate.newcomer.alone.key
        await queue_batch(batch, catalog, candidate.job, group=candidate.gate)
        if batch.state.has_ended:
            self._seats.forecasts.pop(key, None)
        else:
            batch.writes.append(ChangeGroup(key, batch.id, candidate.newcomer))
        return await batch.pending()

    async def _join(self, candidate: _Candidate, batch: str) -> list[Write]:
        tenant, origin = candidate.batch.tenant, candidate.batch.state.batch
        writes = self._streams.telemetry.joined(origin.event, origin.job, batch)
        if origin.labels:
            writes.append(LabelBatch(tenant, batch, origin.labels))

        async def expect(blob: str) -> None:
            await self._streams.journal.commit([ExpectBlob(blob)])
            writes.append(KeepBlob(blob))

        body = await self._streams.payloads.pack(candidate.event_text, batch_folder(tenant, batch), expect)
        return [*writes, ChangeGroup(candidate.newcomer.alone.key, batch, candidate.newcomer, body)]
