"""Fires the schedules that are due. Every dispatcher tries, and only one succeeds for each due time."""

import asyncio
import contextlib

import structlog
from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.catalog.cache import Catalogs
from hookline.core.journal.journal import Journal
from hookline.core.journal.writes import ConflictError, Write
from hookline.core.runs.rows import Runs
from hookline.engine.runs import Run
from hookline.features.schedules.rows import ChangeSchedule
from hookline.features.schedules.schedule_state import Schedule, moved
from hookline.features.schedules.starting import RunStarter
from hookline.features.schedules.timetable import LATE_MS, Timetable
from hookline.model.errors import StateError, UnavailableError
from hookline.model.events import Event
from hookline.model.schedule import ScheduleTrigger
from hookline_dispatcher.due_schedules import due_schedules

LOOK_EVERY_MS = 500
PAUSE_AFTER_FAILURE_MS = 60_000
CATCH_UP_LOOK_MS = 1_000
SCHEDULES_AT_ONCE = 200

logger = structlog.get_logger()


class Scheduler:
    def __init__(
        self,
        database: Database,
        journal: Journal,
        catalogs: Catalogs,
        runs: Runs,
        clock: Clock,
        run_starter: RunStarter,
    ) -> None:
        self._database = database
        self._journal = journal
        self._catalogs = catalogs
        self._runs = runs
        self._clock = clock
        self._run_starter = run_starter

    async def run(self) -> None:
        while True:
            try:
                look_at = await self.fire_due()
            except Exception as error:  # it must not take the dispatcher down with it
                logger.warning("schedules.look_failed", reason=repr(error))
                look_at = self._clock.now_ms() + 2 * LOOK_EVERY_MS
            await self._clock.sleep_until(look_at)

    async def fire_due(self) -> int:
        """Returns when to look again."""
        now = self._clock.now_ms()
        soon = await due_schedules(self._database, now + LOOK_EVERY_MS, SCHEDULES_AT_ONCE)
        due = [schedule for schedule in soon if (schedule.look_at or 0) <= now]
        await asyncio.gather(*(self._fire_or_put_off(schedule) for schedule in due))
        return (soon[0].look_at or now) if soon else now + LOOK_EVERY_MS

    async def _fire_or_put_off(self, schedule: Schedule) -> None:
        with contextlib.suppress(ConflictError):
            try:
                await self.fire(schedule)
            except (ConflictError, UnavailableError):
                raise
            except Exception as error:  # put it off, or it would stay first among the due schedules
                later = replace(schedule, look_at=self._clock.now_ms() + PAUSE_AFTER_FAILURE_MS)
                await self._journal.commit([ChangeSchedule.to(later)])
                logger.error("schedule.failed", tenant=schedule.tenant, job=schedule.job, exc_info=error)

    async def fire(self, schedule: Schedule) -> None:
        """The run commits together with the schedule's next time, so a second dispatcher gets a ConflictError."""
        tenant, due_at, clock = schedule.tenant, schedule.next_run_at, self._clock
        job, version = (await self._catalogs.get(tenant)).job(schedule.job)
        if due_at is None or not isinstance(trigger := job.trigger, ScheduleTrigger):
            raise StateError(f"job {job.name!r} has no clock")  # as when it has been saved since the row was read
        now = clock.now_ms()
        at, next_run_at = Timetable(trigger, schedule.counted_from).firing(due_at, now)
        writes: list[Write] = [ChangeSchedule.to(moved(schedule, next_run_at))]
        if at is not None:
            run = Run(tenant, clock.new_id(), job.name, version, "schedule", now, at, was_due_at=due_at)
            cause = Event(tenant, "schedule", "hookline.schedule.due", now, clock.new_trace_id())
            unended = await self._runs.unended(tenant, job.name) if trigger.overlap == "skip" else None
            if unended is None:
                writes.append(await self._runs.to_add(run, cause))
            # Wait for the last run, or all other missed times would be skipped.
            elif trigger.catch_up == "all" and now - at > LATE_MS:
                writes = [ChangeSchedule.to(replace(schedule, look_at=now + CATCH_UP_LOOK_MS))]
            else:
                writes += await self._run_starter.skip(job, run, cause, unended)
        await self._journal.commit(writes)
