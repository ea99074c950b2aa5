"""Fires the schedules that are due. Every dispatcher does, and for each due time one of them wins."""

import asyncio
import contextlib

import structlog
from msgspec.structs import replace

from hookline.core.journal.writes import ConflictError
from hookline.features.schedules.schedule_rows import ChangeSchedule, due_schedules
from hookline.features.schedules.schedule_state import Schedule
from hookline.features.schedules.starting import fire
from hookline.model.errors import UnavailableError
from hookline.runtime import Runtime

LOOK_EVERY_MS = 500
PAUSE_AFTER_FAILURE_MS = 60_000
SCHEDULES_AT_ONCE = 200

logger = structlog.get_logger()


async def keep_schedules(runtime: Runtime) -> None:
    while True:
        try:
            look_at = await fire_due(runtime)
        except Exception as error:  # it must not take the dispatcher down with it
            logger.warning("schedules.look_failed", reason=repr(error))
            look_at = runtime.clock.now_ms() + 2 * LOOK_EVERY_MS
        await runtime.clock.sleep_until(look_at)


async def fire_due(runtime: Runtime) -> int:
    """Returns when to look again."""
    now = runtime.clock.now_ms()
    soon = await due_schedules(runtime.database, now + LOOK_EVERY_MS, SCHEDULES_AT_ONCE)
    due = [schedule for schedule in soon if (schedule.look_at or 0) <= now]
    await asyncio.gather(*(_fire(runtime, schedule) for schedule in due))
    return (soon[0].look_at or now) if soon else now + LOOK_EVERY_MS


async def _fire(runtime: Runtime, schedule: Schedule) -> None:
    with contextlib.suppress(ConflictError):
        try:
            await fire(runtime, schedule)
        except (ConflictError, UnavailableError):
            raise
        except Exception as error:  # put off, or it would stay ahead of all the others
            later = replace(schedule, look_at=runtime.clock.now_ms() + PAUSE_AFTER_FAILURE_MS)
            await runtime.journal.commit([ChangeSchedule.to(later)])
            logger.error("schedule.failed", tenant=schedule.tenant, job=schedule.job, exc_info=error)
