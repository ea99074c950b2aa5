"""Deletes what has been kept long enough: batches, runs, events and dedupe keys, replies, dead letters, files, mail."""

import asyncio

import structlog
from msgspec.structs import replace
from sqlalchemy import select

from hookline.adapters.blobs import FileStore
from hookline.adapters.blobs.payloads import DEAD_LETTERS_FOLDER, batch_folder, events_folder, processes_folder
from hookline.adapters.database.database import Database
from hookline.core.journal.batch_folders import FORGET_FOLDERS, with_folders
from hookline.core.journal.once import EventSeen
from hookline.core.runs.rows import ChangeRun, Runs
from hookline.core.streams.store import StreamStore
from hookline.core.tenants.tenants import Tenants
from hookline.engine.runs import Run
from hookline.features.before_jobs.rows import Processes
from hookline.features.before_jobs.tables import processes
from hookline.features.files import sweep_files
from hookline.model.errors import UnavailableError
from hookline.model.ids import first_id_at
from hookline.model.times import DAY_MS
from hookline_dispatcher import deleting
from hookline_dispatcher.batch_removal import BatchRemoval
from hookline_dispatcher.chores import repeat, resting_after, surviving
from hookline_dispatcher.first_release import FirstRelease
from hookline_dispatcher.old_batches import LOOK_EVERY_MS, OldBatches
from hookline_dispatcher.old_mail import sweep_messages
from hookline_dispatcher.old_rows import KEEP_DEAD_LETTERS_MS, KEEP_PROCESSES_MS, ageing_rows
from hookline_dispatcher.old_watches import sweep_watches

RUNS_AT_ONCE = 200
RETRIED_RUN_LOOK_MS = 3_600_000
TENANTS_AT_ONCE = 200

logger = structlog.get_logger()


class Retention:
    def __init__(
        self,
        streams: StreamStore,
        database: Database,
        files: FileStore,
        tenants: Tenants,
        runs: Runs,
        processes: Processes,
    ) -> None:
        self._streams = streams
        self._clock = streams.clock
        self._database = database
        self._files = files
        self._tenants = tenants
        self._runs = runs
        self._keep_events_ms = streams.limits.keep_events_days * DAY_MS
        self._batches = OldBatches(database, BatchRemoval(streams, database, files, processes), streams.clock)
        self._rows_done_until_ms = streams.clock.now_ms()

    async def run(self) -> None:
        """Several dispatchers may do this at once: each step can be repeated."""
        if self._keep_events_ms < EventSeen.window_ms:
            days = self._streams.limits.keep_events_days
            reason = "an event that is sent again after this many days runs again, where senders may count on 7"
            logger.warning("retention.events_kept_briefly", days=days, reason=reason)
        if metrics := self._streams.telemetry.metrics:
            metrics.retention_lag = self.lag_s
        await asyncio.gather(
            repeat(self._clock, self.delete_due_batches, LOOK_EVERY_MS),
            repeat(self._clock, self.sweep_runs, every_ms=10_000),
            repeat(self._clock, self._sweep_files, every_ms=60_000),
            repeat(self._clock, self.sweep_mail, every_ms=60_000),
            repeat(self._clock, self.delete_old_rows, every_ms=60_000),
            repeat(self._clock, self.delete_old_blobs, every_ms=3_600_000),
        )

    def lag_s(self) -> dict[tuple[str, ...], float]:
        """It also grows while deleting fails, or does not run."""
        done_until = {"batches": self._batches.done_until_ms, "rows": self._rows_done_until_ms}
        return {(what,): max(self._clock.now_ms() - at, 0) / 1000 for what, at in done_until.items()}

    async def delete_due_batches(self) -> None:
        await self._batches.delete_due()

    async def sweep_runs(self) -> bool:
        """Deletes the items of ended runs, and the rows of those past their retention. True if there may be more."""
        now = self._clock.now_ms()
        if not (due := await self._runs.to_sweep(now, RUNS_AT_ONCE)):
            return False
        while await deleting.delete_some_rows(self._database, [(run.tenant, run.id) for run in due]):
            pass
        await self._delete_folders_of(due)
        await self._runs.delete(
            [(run.tenant, run.id) for run in due if run.all_batches_ended and (run.delete_at or 0) <= now]
        )

        def swept(run: Run) -> Run:
            return replace(run, sweep_at=max(run.delete_at or 0, now + RETRIED_RUN_LOOK_MS))

        await self._streams.journal.commit([ChangeRun(run.tenant, run.id, swept) for run in due])
        return len(due) == RUNS_AT_ONCE

    async def _delete_folders_of(self, runs: list[Run]) -> None:
        first_release = await FirstRelease.read(self._database)
        folders = await with_folders(self._database, [(run.tenant, run.id) for run in runs])
        folders |= {(run.tenant, run.id) for run in runs if first_release.may_have_run_since(run.created_at)}
        await asyncio.gather(*(self._files.delete_folder(batch_folder(*key)) for key in folders))
        async with self._database.transaction() as connection:
            await connection.bulk(FORGET_FOLDERS, sorted(folders))

    async def _sweep_files(self) -> bool:
        return await sweep_files(self._database, self._files, self._clock)

    async def sweep_mail(self) -> bool:
        return await sweep_messages(self._database, self._files, self._clock.now_ms())

    async def delete_old_rows(self) -> None:
        """Each table gets a step in a round, and goes on from where its last one ended."""
        database, now = self._database, self._clock.now_ms()
        behind = dict.fromkeys(ageing_rows(self._keep_events_ms), 0)
        has_watches, has_failed = True, False
        while behind or has_watches:
            async with resting_after(self._clock):
                reached = {}
                for rows, since_ms in behind.items():
                    with surviving("delete_old_rows"):  # the other tables go on
                        reached[rows] = await rows.delete_some(database, since_ms, now)
                has_failed |= len(reached) < len(behind)
                behind = {rows: at for rows, at in reached.items() if at is not None}
                has_watches = has_watches and await sweep_watches(database, now)
            if not has_failed:
                self._rows_done_until_ms = min((at + rows.keep_ms for rows, at in behind.items()), default=now)

    async def delete_old_blobs(self) -> None:
        """Deletes the blobs of events, before jobs' processes and dead letters, a day after their rows."""
        yesterday = self._clock.now_ms() - DAY_MS
        await self._files.delete_older(DEAD_LETTERS_FOLDER, first_id_at(yesterday - KEEP_DEAD_LETTERS_MS))
        last = ""
        while tenants := await self._tenants.after(last, TENANTS_AT_ONCE):
            for last in (stored.tenant.name for stored in tenants):
                try:
                    await self._delete_old_blobs_of(last, yesterday)
                except UnavailableError as error:  # the others' are still deleted
                    logger.warning("retention.failed", tenant=last, reason=str(error))

    async def _delete_old_blobs_of(self, tenant: str, yesterday: int) -> None:
        # A large event that is still in Kafka needs its blob, however briefly dispatched ones are kept.
        keep_ms = max(self._keep_events_ms, EventSeen.window_ms)
        await self._files.delete_older(events_folder(tenant), first_id_at(yesterday - keep_ms))
        # An approval can hold a process for years. Its blobs are all younger than its id.
        unused = first_id_at(yesterday - KEEP_PROCESSES_MS)
        oldest = await self._database.run(select(processes.c.id).order_by("id").limit(1), tenant)
        await self._files.delete_older(processes_folder(tenant), min([unused, *(row.id for row in oldest)]))
