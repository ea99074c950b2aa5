"""Stores an import's rows. Each succeeds or fails by itself.

Their synchronous jobs run on an executor, since nobody waits for one row. If they can start no job, their events are
stored with them as already dispatched, and need not go through Kafka.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.definitions import AtRevision
from hookline.core.journal.journal import MOST_GROUP_BYTES, MOST_GROUP_WRITES
from hookline.core.journal.writes import ConflictError, Write
from hookline.core.streams.matching import match_event
from hookline.core.streams.updating import retry_conflicts
from hookline.features.before_jobs.decision import new_process
from hookline.features.records.changes import RecordWrite
from hookline.features.records.staging import Writer, check_can_store, event_of, stage, stage_silently
from hookline.model.errors import HooklineError, StateError, UnavailableError
from hookline.model.events import Event
from hookline.model.job import JobVersion
from hookline.model.process import Process
from hookline.model.records import Entity
from hookline.model.traces import Trace
from hookline.model.triggers import RecordTrigger
from hookline.model.values import JsonObject
from hookline.sharing.pacing import pace
from hookline_gateway.api.callers.access import Caller
from hookline_gateway.api.writes.before_jobs import await_decision, begin_decision
from hookline_gateway.api.writes.record_writer import rejection_of

T = TypeVar("T")

ROWS_AT_A_STRETCH = 8
PLAN_ROW_US = 40
STAGE_ROW_US = 70
# So that it fits in the commit that tenants share.
TRANSITION_WRITES = MOST_GROUP_WRITES * 9 // 10
TRANSITION_BYTES = MOST_GROUP_BYTES // 2


class Imported(Enum):
    CREATED = auto()
    DEFERRED = auto()


Outcome = Imported | HooklineError


class _Row(NamedTuple):
    write: RecordWrite
    event: Event


class _AsDispatched(NamedTuple):
    """One transition, which stores this many rows with their events."""

    rows: int
    writes: list[Write]


class PreparedRows(NamedTuple):
    planned: list[_Row | HooklineError]
    as_dispatched: list[_AsDispatched]  # all of the good rows or, if they can start a job, none


async def prepare_rows(caller: Caller, entity: Entity, rows: Sequence[JsonObject], trace: Trace) -> PreparedRows:
    """All that can be done before anything is stored."""
    writer = Writer(caller.key_name, trace, imports=True)
    # One by one, to keep the file's order.
    planned = [await _planned(caller, entity, row, writer) async for row in _between_commits(rows)]
    good = [each for each in planned if isinstance(each, _Row)]
    return PreparedRows(planned, await _as_dispatched(caller, good) if good else [])


async def store_rows(caller: Caller, prepared: PreparedRows) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for rows, writes in prepared.as_dispatched:
        try:
            await caller.runtime.journal.commit(writes)
        except UnavailableError:
            raise
        except (ConflictError, HooklineError):
            break  # a row is at fault, or a job has been saved
        outcomes += [Imported.CREATED] * rows
    if left := [each for each in prepared.planned if isinstance(each, _Row)][len(outcomes) :]:
        catalog = await caller.catalog()
        outcomes += await _outcomes_of(_store_alone(caller, catalog, row) for row in left)
    stored = iter(outcomes)
    return [next(stored) if isinstance(each, _Row) else each for each in prepared.planned]


async def _between_commits(rows: Iterable[T]) -> AsyncIterator[T]:
    """Earlier rows are being stored meanwhile, and each of their statements has to wait for the event loop."""
    for number, row in enumerate(rows):
        if number % ROWS_AT_A_STRETCH == 0:
            await asyncio.sleep(0)
        yield row


async def _planned(caller: Caller, entity: Entity, data: JsonObject, writer: Writer) -> _Row | HooklineError:
    await pace(PLAN_ROW_US)
    try:
        write = await RecordWrite.create(entity, None, data, True, caller.runtime.clock)
    except HooklineError as error:
        return error
    return _Row(write, event_of(caller.runtime.clock, caller.tenant, write, writer))


def _passed_over(catalog: Catalog, event: Event) -> list[JobVersion] | None:
    """The jobs whose trigger fits an imported row. None unless all of them pass it over, whatever its data."""
    jobs = catalog.triggers.fitting(event)
    for job in (saved.job for saved in (*jobs, *catalog.triggers.fitting(event, "before")) if saved.job.active):
        if job.is_before or not isinstance(job.trigger, RecordTrigger) or job.trigger.imports:
            return None
    return jobs


async def _as_dispatched(caller: Caller, rows: list[_Row]) -> list[_AsDispatched]:
    runtime, catalog = caller.runtime, await caller.catalog()
    unchanged = AtRevision(catalog.name, catalog.revision)
    if (jobs := _passed_over(catalog, rows[0].event)) is None:
        return []
    transitions, count, size = [], 0, 0
    writes: list[Write] = [unchanged]
    async for write, event in _between_commits(rows):
        await pace(STAGE_ROW_US)
        seen, batches = await match_event(runtime.streams, catalog, event, jobs)
        assert not batches
        own = [*stage_silently(catalog, write).writes, *seen, *await runtime.watches.filing(catalog, event)]
        writes += own + runtime.telemetry.event_seen(event)
        count, size = count + 1, size + sum([each.size() for each in own])
        if len(writes) >= TRANSITION_WRITES or size >= TRANSITION_BYTES:
            transitions.append(_AsDispatched(count, writes))
            writes, count, size = [unchanged], 0, 0
    return [*transitions, _AsDispatched(count, writes)] if count else transitions


async def _store_alone(caller: Caller, catalog: Catalog, row: _Row) -> Imported:
    await pace(STAGE_ROW_US)
    if (process := new_process(caller.runtime.clock, catalog, row.event, row.write)).jobs:
        return await _decide(caller, catalog, process, row.write)
    staged = await stage(caller.runtime.streams, catalog, row.write, row.event, waiter=None)

    async def commit() -> None:
        try:
            await caller.runtime.journal.commit(staged.writes)
        except ConflictError:
            # Checked only after a conflict, since most rows are unique.
            await check_can_store(caller.runtime.records, catalog, row.write)
            raise

    await retry_conflicts(commit)
    return Imported.CREATED


async def _decide(caller: Caller, catalog: Catalog, process: Process, write: RecordWrite) -> Imported:
    async def ask() -> None:
        await check_can_store(caller.runtime.records, catalog, write)
        await caller.runtime.journal.commit(await begin_decision(caller, process))

    async with caller.gateway.import_decisions.place(caller.tenant):
        await retry_conflicts(ask)
        process = await await_decision(caller, process.id)
    if process.status == "rejected":
        raise StateError(rejection_of(process))
    return Imported.CREATED if process.status == "accepted" else Imported.DEFERRED


async def _outcomes_of(rows: Iterable[Awaitable[Imported]]) -> list[Outcome]:
    """Stores them side by side. An outage is raised once all have ended."""

    async def outcome_of(row: Awaitable[Imported]) -> Outcome:
        try:
            return await row
        except HooklineError as error:
            return error

    outcomes = await asyncio.gather(*map(outcome_of, rows))
    if outage := next((each for each in outcomes if isinstance(each, UnavailableError)), None):
        raise outage
    return outcomes
