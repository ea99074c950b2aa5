from typing import Literal

from pydantic import Field

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, shown
from hookline.core.catalog.cache import Catalogs
from hookline.core.gates.admission import queue_batch
from hookline.core.streams.batches import new_batch, start_batch
from hookline.core.streams.store import StreamStore
from hookline.features.schedules.starting import RunStarter
from hookline.language.templates import NotJsonError, Rendered
from hookline.model.entries import Status
from hookline.model.error_codes import Diagnosis, ErrorCode, no_such
from hookline.model.events import Event, check_depth
from hookline.model.fields import JobName, ValueSetting
from hookline.model.job import JobVersion
from hookline.model.schedule import ScheduleTrigger
from hookline.model.values import Json


class TriggerJob(ActionType):
    """Starts a job, and waits if it is synchronous. Leaves `targetBatch` or, for a scheduled job, `targetRun`."""

    type: Literal["trigger_job"]
    job: JobName
    data: ValueSetting = Field(default=None, description="The target's `event.getData()`")

    async def run(self, context: ActionContext) -> Done:
        if context.previous and context.previous.child:
            return await self._run_child(context, context.previous.child)
        target = await self._target(context)
        event = await self._event(context, target)
        if isinstance(target.job.trigger, ScheduleTrigger):
            run = await context.use(RunStarter).start(target, event)
            context.write(*run.writes)
            return Done({"targetRun": run.id}, commit=True)
        child = await new_batch(context.use(StreamStore), context.catalog, target, event)
        context.children.append(child)
        if not target.job.synchronous:
            await queue_batch(child, context.catalog, target.job)
            return Done({"targetBatch": child.id})
        await start_batch(
            child, context.catalog, target.job, attended=context.attended, outer_deadline=context.deadline
        )
        context.start(child=child.id)
        await context.commit()
        return await self._run_child(context, child.id)

    async def _target(self, context: ActionContext) -> JobVersion:
        name = await context.render.line("job", self.job)
        # The batch may have been running since before the target's last save.
        target = (await context.use(Catalogs).get(context.tenant)).jobs.get(name.value)
        if target is None:
            raise ActionError(f"there is no job {shown(name)!r}", diagnosis=no_such("job"))
        if not target.job.active:
            raise ActionError(
                f"job {shown(name)!r} is inactive",
                diagnosis=Diagnosis(ErrorCode.INACTIVE, "the job that it starts is inactive"),
            )
        return target

    async def _event(self, context: ActionContext, target: JobVersion) -> Event:
        caller, cause = context.job, context.event
        chain = (*cause.chain, caller.name)
        check_depth(chain, target.job.name)
        data: Rendered[Json]
        try:
            data = await context.render.value("data", self.data)
        except NotJsonError as error:
            context.warn(f"{error}; job {target.job.name!r} got null instead")
            data = Rendered(None, False)
        return Event(
            cause.tenant,
            "job",
            "hookline.job.called",
            context.now_ms(),
            cause.trace_id,
            data=shown(data),
            sealed=context.seal(data.value) if data.secret else None,
            actor=caller.name,
            caller=context.as_caller,
            chain=chain,
            muted=cause.muted,
        ).in_trace(context.trace)

    async def _run_child(self, context: ActionContext, child: str) -> Done:
        end = await context.inline.run_batch(context.tenant, child, attending=context.attended)
        if end is None:
            raise ActionError(f"the triggered batch {child} has been deleted", code=ErrorCode.NOT_FOUND)
        if end.status not in (Status.SUCCESS, Status.SKIPPED):
            cause = f": {end.error.message}" if end.error else ""
            raise ActionError(
                f"Triggered hook exited with {end.status} status (job {end.batch.job}, batch {child}){cause}",
                diagnosis=Diagnosis(ErrorCode.CHILD_FAILED, f"the batch that it started ended as {end.status}"),
            )
        return Done({"targetBatch": child})
