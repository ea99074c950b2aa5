"""What the three actions that write a record share."""

from collections.abc import Iterator

from hookline.actions.base import ActionType
from hookline.actions.context import ActionContext
from hookline.actions.outcomes import ActionError, Done
from hookline.actions.record_settings import RecordAddress, RecordQuery, RecordSource
from hookline.intake.traceparent import Trace
from hookline.model.action import Action, Notice, Place, RecordEffect
from hookline.model.events import Change
from hookline.model.masking import spellings
from hookline.model.triggers import RecordTrigger
from hookline.model.values import Json, JsonObject
from hookline.records.changes import RecordWrite
from hookline.records.staging import Waiter, Writer, check_is_free, event_of, stage, stage_silently
from hookline.templates import Rendered


class WritingAction(ActionType):
    fire_events: bool = False

    def effect(self, place: Place, entity: str | None, *kinds: Change) -> RecordEffect | None:
        return RecordEffect(entity, kinds, self.fire_events or place.job.synchronous) if entity else None

    async def apply(self, context: ActionContext, write: RecordWrite, done: Done) -> Done:
        """The write commits with the action's entry, so it happens exactly once."""
        runtime, catalog, cause, job = context.runtime, context.catalog, context.event, context.frame.job
        await check_is_free(runtime, catalog.name, write)
        if write.kinds and (self.fire_events or job.synchronous):
            chain = (*cause.chain, job.name)
            writer = Writer(job.name, Trace(cause.trace_id), caller=context.as_caller, chain=chain, muted=cause.muted)
            waiter = Waiter(context.stream.state.attended, context.deadline)
            staged = await stage(runtime, catalog, write, event_of(runtime, catalog.name, write, writer), waiter)
        else:
            staged = stage_silently(catalog.name, write)
        context.write(*staged.writes)
        context.children += staged.followers
        return done._replace(commit=True)


class SourcedAction(WritingAction):
    source: RecordSource

    def notices(self, place: Place) -> Iterator[Notice]:
        source = self.source
        if isinstance(source, RecordAddress) and source.action and "index" not in source.model_fields_set:
            message = "index counts from 0 but defaults to 1, the second record; write index: 0 for the first"
            yield Notice("record_index_default", f"{place.path}.source", message)

    def source_entity(self, place: Place) -> str | None:
        if self.source == "event":
            return place.job.trigger.entity if isinstance(place.job.trigger, RecordTrigger) else None
        if self.source == "loop":
            return _entity_read_by(place.loop, place)
        return self.source.entity or _entity_read_by(place.job.actions_by_name.get(self.source.action or ""), place)


def _entity_read_by(action: Action | None, place: Place) -> str | None:
    """Of a retrieve_records action, or a loop over one or over a query."""
    source = getattr(action, "source", None)
    query = getattr(source, "query", None) or place.job.actions_by_name.get(getattr(source, "action", ""), action)
    return query.entity if isinstance(query, RecordQuery) else None


async def render_data(context: ActionContext, written: Json) -> Rendered[JsonObject]:
    data = await context.render.value("data", written)
    if not isinstance(data.value, dict):
        raise ActionError("data must render to a JSON object")
    if data.secret:
        context.secrets += spellings(data.value)  # the schema's complaints quote values
    return data
