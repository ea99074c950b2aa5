"""The writes that start a run: by the clock, by hand, or from another job."""

from typing import NamedTuple

from msgspec.structs import replace

from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import Write
from hookline.engine.runs import Run, finished
from hookline.features.schedules.schedule_rows import ChangeSchedule, read_schedule
from hookline.features.schedules.schedule_state import Schedule, moved
from hookline.features.schedules.timetable import LATE_MS, Timetable
from hookline.model.errors import StateError
from hookline.model.events import Event
from hookline.model.job import Job, JobVersion
from hookline.model.messages import RunDue
from hookline.model.schedule import ScheduleTrigger
from hookline.model.times import DAY_MS
from hookline.runtime import Runtime

CATCH_UP_LOOK_MS = 1_000
NUDGE_AFTER_MS = 600_000


class NewRun(NamedTuple):
    """Not yet committed. If its writes lose, ask for it again."""

    id: str
    writes: list[Write]


def schedule_of(job: Job) -> ScheduleTrigger:
    assert isinstance(job.trigger, ScheduleTrigger)
    return job.trigger


def keep_ms(job: Job) -> int:
    """At least a day, so that whoever started a run can read how it ended."""
    return max(job.keep_days, 1) * DAY_MS


async def start_run(runtime: Runtime, saved: JobVersion, cause: Event, follows: str = "") -> NewRun:
    """`follows` is a run that ends in the same transition."""
    name, now = saved.job.name, runtime.clock.now_ms()
    run = Run(cause.tenant, runtime.clock.new_id(), name, saved.version, cause.trigger, now, now)
    if schedule_of(saved.job).overlap == "allow":
        return NewRun(run.id, [await runtime.runs.to_add(run, cause)])
    # Read first: of two that both find no unended run, the second loses at this revision.
    schedule = await read_schedule(runtime.database, cause.tenant, name)
    if unended := await runtime.runs.unended(cause.tenant, name, but=follows):
        return NewRun(run.id, await _skip(runtime, saved.job, run, cause, unended))
    guards = [ChangeSchedule.to(schedule)] if schedule else []
    return NewRun(run.id, [*guards, await runtime.runs.to_add(run, cause)])


async def fire(runtime: Runtime, schedule: Schedule) -> None:
    """For a schedule that is due. The run commits with the step to the next time, so a rival gets a ConflictError."""
    tenant, due_at, clock = schedule.tenant, schedule.next_run_at, runtime.clock
    job, version = (await runtime.catalogs.get(tenant)).job(schedule.job)
    if due_at is None or not isinstance(trigger := job.trigger, ScheduleTrigger):
        raise StateError(f"job {job.name!r} has no clock")  # as when it has been saved since the row was read
    now = clock.now_ms()
    at, next_run_at = Timetable(trigger, schedule.counted_from).firing(due_at, now)
    writes: list[Write] = [ChangeSchedule.to(moved(schedule, next_run_at))]
    if at is not None:
        run = Run(tenant, clock.new_id(), job.name, version, "schedule", now, at, was_due_at=due_at)
        cause = Event(tenant, "schedule", "hookline.schedule.due", now, clock.new_trace_id())
        unended = await runtime.runs.unended(tenant, job.name) if trigger.overlap == "skip" else None
        if unended is None:
            writes.append(await runtime.runs.to_add(run, cause))
        elif trigger.catch_up == "all" and now - at > LATE_MS:  # missed times take turns, or only one would run
            writes = [ChangeSchedule.to(replace(schedule, look_at=now + CATCH_UP_LOOK_MS))]
        else:
            writes += await _skip(runtime, job, run, cause, unended)
    await runtime.journal.commit(writes)


async def _skip(runtime: Runtime, job: Job, run: Run, cause: Event, unended: Run) -> list[Write]:
    reason = f"run {unended.id} had not ended, and the schedule has overlap: skip"
    skipped = finished(replace(run, reason=reason), run.created_at, keep_ms(job))
    writes: list[Write] = [await runtime.runs.to_add(skipped, replace(cause, data=None, sealed=None))]
    writes += runtime.telemetry.run_ended(skipped, cause)
    if unended.task and run.created_at - unended.created_at > NUDGE_AFTER_MS:
        writes.append(Send.of(RunDue(run.tenant, unended.id)))  # were its message set aside, it would block for good
    return writes
