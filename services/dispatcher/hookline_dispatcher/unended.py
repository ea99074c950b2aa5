"""Finds the work that the reconciler watches: unended, and with no timer or queue position that would wake it."""

from collections.abc import AsyncIterator, Hashable
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, Select, Table, exists, func, select, tuple_

from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS, Scope
from hookline.core.catalog.tables import definitions
from hookline.core.connections.tables import connection_calls, connection_states
from hookline.core.gates.tables import gate_members
from hookline.core.journal.tables import outbox
from hookline.core.loops.rows import select_loops
from hookline.core.loops.tables import loops
from hookline.core.runs.tables import runs
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.streams.tables import WAITS_FOR_NO_EVENT, batches, elements, joined_key, moment_of
from hookline.core.subscriptions.rows import Subscriber
from hookline.core.subscriptions.tables import event_keys, subscriptions
from hookline.core.worker.tables import parked
from hookline.engine.loops import Loop
from hookline.features.before_jobs.tables import processes
from hookline.features.mail.tables import messages
from hookline.model.entries import ENDED, Status
from hookline.model.events import TriggerKind
from hookline.model.kinds import JOB
from hookline.model.mail import MessageStatus
from hookline.model.messages import ConnectionDue, ElementRange, MailDue, Message, PermitDue, RunDue, Wake, WakesDue
from hookline.model.topics import Topic

ROWS_AT_ONCE = 2_000


class Unended(NamedTuple):
    hint: Message | Loop  # the message that wakes it; `hints_for_loop` gives those of a loop
    progress: Hashable  # changes whenever the work advances


def _has_no_timer(own_id: ColumnElement[str]) -> ColumnElement[bool]:
    return ~exists().where(outbox.c.id == own_id)


async def _paged(
    database: Database, scope: Scope, query: Select[Any], *order: ColumnElement[Any]
) -> AsyncIterator[Any]:
    """Yields all rows, read a page at a time. `order` must be the first columns of `query`, and match an index."""
    page = query = query.order_by(*order).limit(ROWS_AT_ONCE)
    while rows := await database.run(page, scope):
        for row in rows:
            yield row
        if len(rows) < ROWS_AT_ONCE:
            return
        page = query.where(tuple_(*order) > tuple(rows[-1][: len(order)]))


async def backlogged(database: Database) -> set[tuple[str, str]]:
    """The tenants and topics that have parked messages. Their work is waiting its turn, and has not stalled."""
    return {
        (tenant, topic)
        for tenant, topic in await database.run(select(parked.c.tenant, parked.c.topic).distinct(), ALL_TENANTS)
    }


async def find_unended(
    database: Database, tenants: list[str], busy: set[tuple[str, str]], now_ms: int
) -> AsyncIterator[Unended]:
    def free_on(topic: Topic) -> list[str]:
        return [tenant for tenant in tenants if (tenant, topic.value) not in busy]

    pausing = await _with_paused_jobs(database, free := free_on(Topic.BATCHES))
    others = [tenant for tenant in free if tenant not in pausing]
    for found in (
        _batches(database, others, Status.QUEUED, _NOTHING_WILL_WAKE),
        _jobs_with_old_queues(database, others),
        *(_queued_beside_pauses(database, tenant) for tenant in sorted(pausing)),
        # Those that wait for an event are found by their subscriptions.
        _batches(database, free, Status.WAITING, _has_no_timer(batches.c.id) & WAITS_FOR_NO_EVENT),
        _batches(
            database, free, Status.RUNNING, (batches.c.seq > 0) & ~_WAITS_TO_CALL
        ),  # its timer may be a loop's, hours away
        _runs_and_verdicts(database, free),
        _subscribers(database, free_on(Topic.BATCHES), now_ms),
        _loops(database, free_on(Topic.ELEMENTS)),
        _mail(database, free_on(Topic.MAIL)),
    ):
        async for unended in found:
            yield unended


_AT_GATE = (gate_members.c.tenant == batches.c.tenant) & (gate_members.c.batch == batches.c.id)
_IS_IN_LINE = exists().where(_AT_GATE, ~gate_members.c.admitted)
_NOTHING_WILL_WAKE = _has_no_timer(batches.c.id) & ~_IS_IN_LINE.where(gate_members.c.until.is_(None))
_WAITS_TO_CALL = exists().where(
    connection_calls.c.tenant == batches.c.tenant, connection_calls.c.stream == batches.c.id, connection_calls.c.in_line
)


async def _batches(
    database: Database, tenants: list[str], status: Status, is_stranded: ColumnElement[bool]
) -> AsyncIterator[Unended]:
    query = select(batches.c.tenant, batches.c.id, batches.c.seq).where(is_stranded)
    query = query.where(batches.c.tenant.in_(tenants), batches.c.status == status.value)
    async for tenant, batch, seq in _paged(database, ALL_TENANTS, query, batches.c.tenant, batches.c.id):
        yield Unended(Wake(tenant, batch), seq)


async def _with_paused_jobs(database: Database, tenants: list[str]) -> set[str]:
    query = select(definitions.c.tenant).where(definitions.c.paused_at.is_not(None)).distinct()
    return {tenant for (tenant,) in await database.run(query, ALL_TENANTS)}.intersection(tenants)


async def _queued_beside_pauses(database: Database, tenant: str) -> AsyncIterator[Unended]:
    """Goes through the tenant's other jobs one by one, so that what a paused job has queued is never read."""
    for job, version, trigger in await _unpaused_queues(database, tenant):
        queued = BatchFilter(job, Status.QUEUED.value, trigger)
        if await find_batches(database, tenant, queued, None, 1, _IS_IN_LINE, batches.c.job_version < version):
            yield Unended(Wake(tenant, "", lines_of=job), (version, trigger))
        after = None
        while page := await find_batches(
            database, tenant, queued, after, ROWS_AT_ONCE, _NOTHING_WILL_WAKE, oldest_first=True
        ):
            for row in page:
                yield Unended(Wake(tenant, row.id), row.seq)
            after = page[-1].id


async def _unpaused_queues(database: Database, tenant: str) -> list[tuple[str, int, str]]:
    """Each job that is not paused, with its version, for each kind of trigger that it has queued batches of."""
    jobs, kinds, moment = definitions.c, get_args(TriggerKind), moment_of(batches.c.id)
    key = joined_key(batches.c.job, batches.c.status, batches.c.trigger)
    # In the index's order, or the planner may expect to meet one soon among all of the tenant's batches.
    first = select(moment).order_by(moment).limit(1)
    firsts = (first.where(key == jobs.name + f" {Status.QUEUED} {kind}").scalar_subquery() for kind in kinds)
    is_unpaused = jobs.paused_at.is_(None) | jobs.body.is_(None)
    query = select(jobs.name, jobs.version, *firsts).where(jobs.kind == JOB.name, is_unpaused)
    return [
        (job, version, kind)
        async for job, version, *found in _paged(database, tenant, query, jobs.name)
        for kind, first_moment in zip(kinds, found, strict=True)
        if first_moment
    ]


async def _jobs_with_old_queues(database: Database, tenants: list[str]) -> AsyncIterator[Unended]:
    """Jobs with queued batches of an older version, which may wait for a limit that the job has since dropped."""
    in_line = select(batches.c.tenant, batches.c.job, func.min(batches.c.job_version).label("version"))
    in_line = in_line.where(batches.c.tenant.in_(tenants), batches.c.status == Status.QUEUED.value)
    in_line = in_line.where(_IS_IN_LINE)
    oldest, jobs = in_line.group_by(batches.c.tenant, batches.c.job).subquery(), definitions.c
    query = select(jobs.tenant, jobs.name, jobs.version).where(jobs.kind == JOB.name)
    query = query.where(jobs.tenant == oldest.c.tenant, jobs.name == oldest.c.job, jobs.version > oldest.c.version)
    async for tenant, job, version in _paged(database, ALL_TENANTS, query, jobs.tenant, jobs.name):
        yield Unended(Wake(tenant, "", lines_of=job), version)


async def _runs_and_verdicts(database: Database, tenants: list[str]) -> AsyncIterator[Unended]:
    query = select(runs.c.tenant, runs.c.job, runs.c.id, runs.c.body)
    query = query.where(runs.c.tenant.in_(tenants), runs.c.finished_at.is_(None))
    async for tenant, _, run, body in _paged(database, ALL_TENANTS, query, runs.c.tenant, runs.c.job, runs.c.id):
        yield Unended(RunDue(tenant, run), hash(body))

    query = select(processes.c.tenant, processes.c.id, processes.c.batch, processes.c.revision)
    of_batch = (batches.c.tenant == processes.c.tenant) & (batches.c.id == processes.c.batch)
    query = query.where(processes.c.tenant.in_(tenants), processes.c.status == "deferred")
    query = query.where(exists().where(of_batch, batches.c.finished_at.is_not(None)))
    async for tenant, _, batch, revision in _paged(database, ALL_TENANTS, query, processes.c.tenant, processes.c.id):
        yield Unended(Wake(tenant, batch), revision)


async def _subscribers(database: Database, tenants: list[str], now_ms: int) -> AsyncIterator[Unended]:
    """Streams that have yet to heed their event or their timeout, and events that have yet to wake all of theirs."""
    order = subscriptions.c.look_at, *subscriptions.primary_key
    query = select(*order).add_columns(*subscriptions.c[4:-1]).where(subscriptions.c.look_at <= now_ms)
    async for look_at, *row in _paged(database, ALL_TENANTS, query.where(_is_among(subscriptions, tenants)), *order):
        yield Unended(Subscriber(*row).message, look_at)

    order = event_keys.c.place, event_keys.c.tenant, event_keys.c.key
    query = select(*order, event_keys.c.woken_to).where(event_keys.c.woken_to.is_not(None))
    async for place, tenant, key, woken_to in _paged(
        database, ALL_TENANTS, query.where(_is_among(event_keys, tenants)), *order
    ):
        yield Unended(WakesDue(tenant, key, place), woken_to)


def _is_among(table: Table, tenants: list[str]) -> ColumnElement[bool]:
    """`+ ""` keeps the planner off the primary key, along which it would read all of these tenants' rows."""
    return (table.c.tenant + "").in_(tenants)


async def overdue_permits(database: Database, before_ms: int) -> list[PermitDue]:
    """Found by their time alone: a paused job may have a million batches that each hold a concurrency place."""
    order = gate_members.c.until, *gate_members.primary_key
    query = select(*order).add_columns(gate_members.c.admitted).where(gate_members.c.until < before_ms)
    return [PermitDue(*key) async for _, *key, admitted in _paged(database, ALL_TENANTS, query, *order) if admitted]


async def overdue_connections(database: Database, before_ms: int) -> list[ConnectionDue]:
    """Those whose timer has fired, and whose message was lost."""
    order = list(connection_states.primary_key)
    query = select(*order).where(connection_states.c.due_at < before_ms)
    return [ConnectionDue(*key) async for key in _paged(database, ALL_TENANTS, query, *order)]


async def _loops(database: Database, tenants: list[str]) -> AsyncIterator[Unended]:
    query = select_loops().where(loops.c.tenant.in_(tenants), loops.c.is_open)
    async for row in _paged(database, ALL_TENANTS, query, loops.c.tenant, loops.c.id):
        yield Unended(loop := Loop(*row), loop)


async def _mail(database: Database, tenants: list[str]) -> AsyncIterator[Unended]:
    query = select(messages.c.tenant, messages.c.id, messages.c.step).where(_has_no_timer(messages.c.id))
    query = query.where(messages.c.tenant.in_(tenants), messages.c.status == MessageStatus.QUEUED.value)
    async for tenant, message, step in _paged(database, ALL_TENANTS, query, messages.c.tenant, messages.c.id):
        yield Unended(MailDue(tenant, message), step)


async def hints_for_loop(database: Database, loop: Loop) -> list[ElementRange]:
    """A message for each element that may have been sent to a worker and has not ended. An extra one is harmless."""
    query = select(elements.c.position, elements.c.status, elements.c.unfinished).where(elements.c.loop == loop.id)
    redone_below = 0 if loop.round == 1 else loop.cursor if loop.redo_from is None else loop.redo_from
    indexes: list[int] = []
    expected = 0
    async for position, status, unfinished in _paged(database, loop.tenant, query, elements.c.position):
        indexes += range(expected, position)
        if Status(status) not in ENDED or (unfinished and position < redone_below):
            indexes.append(position)
        expected = position + 1
    indexes += range(expected, loop.cursor)
    return [ElementRange(loop.tenant, loop.id, index, index + 1, loop.round) for index in indexes]
