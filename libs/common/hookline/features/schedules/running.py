"""Drives a run: takes a snapshot of its source's items, makes batches of them, and ends it.

Each step is one commit, which fails if the run has changed meanwhile, so a step can safely be tried twice.
"""

from functools import partial

from msgspec.structs import replace

from hookline.adapters.telemetry.stream_changes import run_span
from hookline.adapters.vault import SealError, Vault
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import queue_batch
from hookline.core.journal.writes import Write
from hookline.core.loops.items import Item, Items, Snapshot
from hookline.core.loops.snapshots import SnapshotWriter, about_item
from hookline.core.runs.rows import ChangeRun, Runs
from hookline.core.streams.batches import new_batch
from hookline.core.streams.store import StreamStore
from hookline.core.streams.updating import retry_conflicts
from hookline.core.streams.warnings import kept_for_later, warn_of_trigger
from hookline.engine.runs import WINDOW, Run, Task
from hookline.features.records.store import Records
from hookline.features.schedules import schedule_state
from hookline.features.schedules.ending import RunEnding
from hookline.features.schedules.rows import ChangeSchedule
from hookline.features.schedules.sources import source_pages
from hookline.features.schedules.starting import schedule_of
from hookline.language.templates.warnings import TemplateWarning
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.events import Event, InRun
from hookline.model.job import Job, JobVersion
from hookline.model.messages import RunDue
from hookline.model.values import MASK

ITEMS_AT_ONCE = 4_000


class RunDriver:
    def __init__(
        self,
        streams: StreamStore,
        vault: Vault,
        catalogs: Catalogs,
        items: Items,
        runs: Runs,
        records: Records,
        run_ending: RunEnding,
    ) -> None:
        self._streams = streams
        self._vault = vault
        self._catalogs = catalogs
        self._items = items
        self._runs = runs
        self._records = records
        self._run_ending = run_ending

    async def advance(self, message: RunDue) -> None:
        await retry_conflicts(partial(self._do_tasks, message))

    async def _do_tasks(self, message: RunDue) -> None:
        cause = None
        while (run := await self._runs.get(message.tenant, message.run)) and run.task:
            catalog, cause = await self._catalogs.find(run.tenant), cause or await self._runs.cause(run)
            if catalog is None or cause is None:
                return
            job = await self._catalogs.job(catalog, run.job, run.job_version)
            newest = catalog.jobs.get(run.job)
            if run.task is Task.CLOSE:
                await self._run_ending.close(catalog, job, run, cause)
            elif newest is None or not newest.job.active:
                await self._halt(run, "switched off" if newest else "deleted")
            elif run.task is Task.SNAPSHOT:
                await self._snapshot_items(catalog, job, run, cause)
            else:
                await self._create_batches(catalog, job, run, cause)

    async def _halt(self, run: Run, fate: str) -> None:
        error = f"job {run.job!r} was {fate} before all of the run's batches had been made"
        halt = ChangeRun(
            run.tenant,
            run.id,
            lambda stored: replace(stored, halted=True, error=error, diagnosis=Diagnosis(ErrorCode.INACTIVE)),
            lambda stored: stored.task is run.task,
        )
        await self._streams.journal.commit([halt])

    async def _snapshot_items(self, catalog: Catalog, job: Job, run: Run, cause: Event) -> None:
        """An attempt that crashes or meets a conflict leaves unused chunks, which are deleted after the run ends."""
        snapshot = Snapshot(run.tenant, run.id, f"{run.id}/{self._streams.clock.new_id()}")
        writer = SnapshotWriter(self._items, self._streams.journal, self._streams.limits, snapshot, "items")
        warnings: list[TemplateWarning] = []
        try:
            async for items, secret in source_pages(
                self._records, self._streams.limits, catalog, job, cause, warnings.append
            ):
                await writer.add(items, secret)
        except (UnavailableError, SealError):  # not the job's fault, so it must not switch the job off
            raise
        except HooklineError as error:
            await self._run_ending.end_on_faulty_source(job, run, cause, catalog.masked(str(error)), error.diagnosis)
            return
        total = writer.total
        with_items = replace(
            run, snapshot=snapshot.snapshot, total_batches=-(-total // schedule_of(job).items_per_batch)
        )
        kept = kept_for_later(catalog, (warning.message for warning in warnings))
        if total:
            with_items = replace(with_items, warnings=kept)
        else:  # no batch can show the warning, which may explain why there are no items
            with_items = replace(with_items, reason="; ".join(["the source had no items", *kept[:1]]))
        note = ChangeSchedule(
            run.tenant, run.job, lambda stored: stored and schedule_state.after_run(stored, run.created_at)
        )
        await self._streams.journal.commit([*writer.chunks, ChangeRun.between(run, with_items), note])

    async def _create_batches(self, catalog: Catalog, job: Job, run: Run, cause: Event) -> None:
        assert run.snapshot
        trigger = schedule_of(job)
        size = trigger.items_per_batch
        stop = min(run.cursor + min(WINDOW - run.moving, max(ITEMS_AT_ONCE // size, 1)), run.total_batches)
        items = await self._items.read(
            Snapshot(run.tenant, run.id, run.snapshot), range(run.cursor * size, stop * size)
        )
        if len(items) <= (stop - 1 - run.cursor) * size and await self._runs.get(run.tenant, run.id) != run:
            return  # others have finished the run, and its items have been deleted
        writes: list[Write] = [
            ChangeRun(
                run.tenant,
                run.id,
                lambda stored: replace(stored, cursor=stop),
                lambda stored: stored.cursor == run.cursor and not stored.halted,
            )
        ]
        saved, trace = JobVersion(job, run.job_version, run.bundle), cause.trace.under(run_span(run.id))
        for index in range(run.cursor, stop):
            first = (index - run.cursor) * size
            place = InRun(run.id, run.scheduled_at, index, trigger.has_elements)
            in_run = replace(cause, run=place).in_trace(trace.for_item(index))
            event = self._event(catalog, job, in_run, items[first : first + size])
            batch = await new_batch(self._streams, catalog, saved, event, checked=trigger.has_elements)
            if index == 0:
                warn_of_trigger(batch, catalog, run.warnings)
            await queue_batch(batch, catalog, job)
            writes += await batch.pending()
        await self._streams.journal.commit(writes)

    def _event(self, catalog: Catalog, job: Job, event: Event, items: list[Item]) -> Event:
        trigger = schedule_of(job)
        if not trigger.has_items:
            return replace(event, data=items[0].shown, sealed=items[0].sealed)
        if trigger.batch_size == 1 and not trigger.input_as_list:
            return about_item(event, *items[0])
        values = [catalog.reveal(*item) for item in items]
        data = {"records": values} if trigger.input_as_list else values
        if any(item.sealed for item in items):
            return replace(event, data=MASK, sealed=self._vault.seal(event.tenant, data))
        return replace(event, data=data, sealed=None)
