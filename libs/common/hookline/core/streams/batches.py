"""The transitions of a batch that come from outside its actions: create, start, retry, cancel."""

import contextlib
from functools import partial

from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import keep_permit, queue_batch
from hookline.core.journal.outbox import hasten_element_timers
from hookline.core.streams.conditions import unmet_condition
from hookline.core.streams.elements import cancel_loops
from hookline.core.streams.frame import batch_frame
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.streams.stream import Stream
from hookline.core.streams.updating import update
from hookline.core.streams.warnings import warn_outside_actions
from hookline.engine.retry import actions_to_redo
from hookline.model.entries import BatchCreated, Ended, Failure, Retried, Started, Status, Warned
from hookline.model.errors import HooklineError, NotFoundError, StateError, UnavailableError
from hookline.model.events import Event
from hookline.model.ids import is_id
from hookline.model.job import Job, JobVersion
from hookline.model.process import process_has_ended
from hookline.runtime import Runtime

# Past its deadline, an attended batch has this long to end by itself before an executor closes it.
ATTENDED_GRACE_MS = 5_000
MOST_CHILDREN = 10_000  # a loop's widest max_parallel


def create_batch(runtime: Runtime, saved: JobVersion, event: Event, checked: bool = False) -> Stream:
    job, version = saved
    origin = BatchCreated(
        runtime.clock.now_ms(), job.name, version, event, checked, job.persistence, job.keep_days, job.priority
    )
    return Stream.create(runtime, event.tenant, runtime.clock.new_id(), origin)


async def end_by_conditions(stream: Stream, catalog: Catalog, job: Job, event: Event) -> Ended | None:
    """None if the job's conditions hold."""
    runtime = stream.runtime
    try:
        reason = await unmet_condition(runtime, catalog, job, event, partial(warn_outside_actions, stream, catalog))
    except UnavailableError:
        raise
    except HooklineError as error:
        return Ended(runtime.clock.now_ms(), Status.ERROR, Failure(None, catalog.masked(str(error)), error.diagnosis))
    return Ended(runtime.clock.now_ms(), Status.SKIPPED, reason=reason) if reason else None


async def start_batch(
    stream: Stream, catalog: Catalog, job: Job, *, attended: bool = False, outer_deadline: int | None = None
) -> None:
    """Record that the batch starts or, if its conditions do not let it, that it ends."""
    runtime, state = stream.runtime, stream.state
    is_unchecked = not state.batch.checked and state.started_at is None
    if is_unchecked and (end := await end_by_conditions(stream, catalog, job, state.batch.event)):
        stream.record(end)
        return
    now = runtime.clock.now_ms()
    if not job.synchronous:
        keep_permit(stream, catalog, now)
        stream.record(Started(now))
        return
    deadline = now + runtime.settings.max_synchronous_seconds * 1000
    deadline = min(deadline, outer_deadline or deadline)
    stream.record(Started(now, deadline, attended))
    if attended or outer_deadline:  # if its caller dies, nothing else would bring it to an end
        stream.wake_at(deadline + ATTENDED_GRACE_MS)


async def load_batch(runtime: Runtime, tenant: str, batch: str) -> Stream:
    if is_id(batch) and (stream := await Stream.load(runtime, tenant, batch)):
        return stream
    raise NotFoundError(f"there is no batch {batch!r:.200}")


async def retry_batch(runtime: Runtime, tenant: str, batch: str, latest_version: bool) -> None:
    await update(await load_batch(runtime, tenant, batch), partial(_record_retry, latest_version=latest_version))


async def prepare_retry(runtime: Runtime, tenant: str, batch: str, latest_version: bool) -> Stream:
    """The stream's next commit retries the batch."""
    stream = await load_batch(runtime, tenant, batch)
    await _record_retry(stream, latest_version)
    return stream


async def _record_retry(stream: Stream, latest_version: bool) -> None:
    runtime, state = stream.runtime, stream.state
    if state.status is not Status.ERROR:
        raise StateError(f"only a batch that ended with an error can be retried; this one is {state.status}")
    if process := state.batch.event.process:
        raise StateError(process_has_ended(process))
    version = await version_to_retry_on(stream, latest_version)
    catalog = await runtime.catalogs.get(stream.tenant)
    job = await runtime.catalogs.job(catalog, state.batch.job, version)
    redo = actions_to_redo(batch_frame(catalog, job, state).plan, state)
    stream.record(Retried(runtime.clock.now_ms(), version, state.round + 1, redo))
    await queue_batch(stream, catalog, job)


async def version_to_retry_on(stream: Stream, latest_version: bool) -> int:
    if not latest_version:
        return stream.state.job_version
    job, catalog = stream.state.batch.job, await stream.runtime.catalogs.get(stream.tenant)
    if job not in catalog.jobs:
        raise StateError(f"job {job!r} has been deleted, so it has no latest version")
    return catalog.jobs[job].version


async def cancel_batch(runtime: Runtime, tenant: str, batch: str) -> None:
    """One that has ended keeps its status, and the elements that outlast it are cancelled."""
    halted: list[str] = []  # kept across attempts, since halting the loops commits by itself

    async def cancel(stream: Stream) -> list[Stream]:
        nonlocal halted
        if not stream.state.has_ended:
            _record_cancel(stream)
        elif halted := halted or await cancel_loops(stream):
            for action in halted:
                stream.record(Warned(runtime.clock.now_ms(), action, "its unfinished elements were cancelled"))
        else:
            raise StateError(f"the batch has already ended: it is {stream.state.status}")
        return await _cancel_awaited(stream)

    await update(await load_batch(runtime, tenant, batch), cancel)
    with contextlib.suppress(UnavailableError):  # then elements that wait see the cancel when their time comes
        await hasten_element_timers(runtime.database, batch, runtime.clock.now_ms())


def _record_cancel(stream: Stream) -> None:
    stream.record(Ended(stream.runtime.clock.now_ms(), Status.CANCELLED))
    if stream.state.batch.event.process:  # for an executor to reject it
        stream.enqueue()


async def _cancel_awaited(batch: Stream) -> list[Stream]:
    """The synchronous batches that it is waiting for, at any depth, to commit with it."""
    runtime, streams = batch.runtime, [batch]
    for stream in streams:
        # Found by their parent, since a loop's element may be the one that waits.
        running = BatchFilter(status=Status.RUNNING.value, parent=stream.id)
        for row in await find_batches(runtime.database, batch.tenant, running, None, MOST_CHILDREN):
            child = await Stream.load(runtime, batch.tenant, row.id)
            if child and child.state.deadline and not child.state.has_ended:
                _record_cancel(child)
                streams.append(child)
    return streams[1:]
