"""Retries and cancels batches."""

import contextlib
from functools import partial

from hookline.adapters.database.database import Database
from hookline.core.catalog.cache import Catalogs
from hookline.core.gates.admission import queue_batch
from hookline.core.journal.outbox import hasten_element_timers
from hookline.core.loops.rows import Loops
from hookline.core.streams.batches import load_batch
from hookline.core.streams.elements import cancel_loops
from hookline.core.streams.frame import batch_frame
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.streams.store import StreamStore
from hookline.core.streams.stream import Stream
from hookline.core.streams.updating import update
from hookline.engine.retry import actions_to_redo
from hookline.model.entries import Ended, Retried, Status, Warned
from hookline.model.errors import StateError, UnavailableError
from hookline.model.process import process_has_ended

MOST_CHILDREN = 10_000  # a loop's widest max_parallel


class BatchControl:
    def __init__(self, streams: StreamStore, database: Database, catalogs: Catalogs, loops: Loops) -> None:
        self._streams = streams
        self._database = database
        self._catalogs = catalogs
        self._loops = loops

    async def retry(self, tenant: str, batch: str, latest_version: bool) -> None:
        await update(
            await load_batch(self._streams, tenant, batch), partial(self._record_retry, latest_version=latest_version)
        )

    async def prepare_retry(self, tenant: str, batch: str, latest_version: bool) -> Stream:
        """Load the batch and record its retry, for the caller to commit."""
        stream = await load_batch(self._streams, tenant, batch)
        await self._record_retry(stream, latest_version)
        return stream

    async def _record_retry(self, stream: Stream, latest_version: bool) -> None:
        state = stream.state
        if state.status is not Status.ERROR:
            raise StateError(f"only a batch that ended with an error can be retried; this one is {state.status}")
        if process_id := state.batch.event.process:
            raise StateError(process_has_ended(process_id))
        version = await self.version_to_retry_on(stream, latest_version)
        catalog = await self._catalogs.get(stream.tenant)
        job = await self._catalogs.job(catalog, state.batch.job, version)
        redo = actions_to_redo(batch_frame(catalog, job, state).plan, state)
        stream.record(Retried(stream.now_ms(), version, state.round + 1, redo))
        await queue_batch(stream, catalog, job)

    async def version_to_retry_on(self, stream: Stream, latest_version: bool) -> int:
        if not latest_version:
            return stream.state.job_version
        job, catalog = stream.state.batch.job, await self._catalogs.get(stream.tenant)
        if job not in catalog.jobs:
            raise StateError(f"job {job!r} has been deleted, so it has no latest version")
        return catalog.jobs[job].version

    async def cancel(self, tenant: str, batch: str) -> None:
        """Cancel a batch. If it has ended, it keeps its status and only its unfinished elements are cancelled."""
        halted: list[str] = []  # kept across attempts, since halting the loops commits by itself

        async def cancel(stream: Stream) -> list[Stream]:
            nonlocal halted
            if not stream.state.has_ended:
                _record_cancel(stream)
            elif halted := halted or await cancel_loops(self._loops, stream):
                for action in halted:
                    stream.record(Warned(stream.now_ms(), action, "its unfinished elements were cancelled"))
            else:
                raise StateError(f"the batch has already ended: it is {stream.state.status}")
            return await self._cancel_awaited(stream)

        await update(await load_batch(self._streams, tenant, batch), cancel)
        with contextlib.suppress(UnavailableError):  # then elements that wait see the cancel when their time comes
            await hasten_element_timers(self._database, batch, self._streams.clock.now_ms())

    async def _cancel_awaited(self, batch: Stream) -> list[Stream]:
        """Cancel the synchronous batches that it waits for, at any depth. Returns them, to be committed with it."""
        streams = [batch]
        for stream in streams:
            # Found by their parent, since a loop's element may be the one that waits.
            running = BatchFilter(status=Status.RUNNING.value, parent=stream.id)
            for row in await find_batches(self._database, batch.tenant, running, None, MOST_CHILDREN):
                child = await Stream.load(self._streams, batch.tenant, row.id)
                if child and child.state.deadline and not child.state.has_ended:
                    _record_cancel(child)
                    streams.append(child)
        return streams[1:]


def _record_cancel(stream: Stream) -> None:
    stream.record(Ended(stream.now_ms(), Status.CANCELLED))
    if stream.state.batch.event.process:  # a before job's batch: an executor has to reject the held write
        stream.enqueue()
