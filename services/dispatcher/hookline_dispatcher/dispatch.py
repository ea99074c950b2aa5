"""Turns an event into a queued batch for each job that it matches. A repeat of the event starts nothing."""

import contextlib

from hookline.core.catalog.cache import Catalogs
from hookline.core.gates.admission import queue_batch
from hookline.core.journal.writes import ConflictError, Write
from hookline.core.streams.matching import match_event
from hookline.core.streams.store import StreamStore
from hookline.core.streams.unused_failures import NoteUnusedFailure
from hookline.core.subscriptions.watches import Watches
from hookline.model.events import BATCH_FAILED, Event
from hookline.sharing.holding import hold


class Dispatcher:
    def __init__(self, streams: StreamStore, catalogs: Catalogs, watches: Watches) -> None:
        self._streams = streams
        self._catalogs = catalogs
        self._watches = watches

    async def dispatch(self, event: Event) -> None:
        if (catalog := await self._catalogs.find(event.tenant)) is None:
            return
        if event.request:  # the gateway has already found the job, and checked its credentials
            jobs = [catalog.jobs[event.request.job]] if event.request.job in catalog.jobs else []
        else:
            jobs = catalog.triggers.fitting(event)
        seen, batches = await match_event(self._streams, catalog, self._streams.telemetry.dispatching(event), jobs)
        transition: list[Write] = [*seen, *self._streams.telemetry.dispatched(event, len(batches))]
        transition += await self._watches.filing(catalog, event)
        if event.type == BATCH_FAILED and event.id and not batches:
            transition.append(NoteUnusedFailure(event.tenant, event.id, event.at))
        by_name = {saved.job.name: saved.job for saved in jobs}
        for batch in batches:
            await queue_batch(batch, catalog, by_name[batch.state.batch.job])
            transition += (writes := await batch.pending())
            await hold(writes[0].size())  # each batch's log has the event again
        with contextlib.suppress(ConflictError):  # the event has been dispatched before
            await self._streams.journal.commit(transition)
