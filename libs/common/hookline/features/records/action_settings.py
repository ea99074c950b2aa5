"""What the record actions share: the settings that name an entity, a query or a source record."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ValidationInfo, model_validator

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, shown
from hookline.core.streams.conditions import bound_criteria
from hookline.features.records.store import Query, Records
from hookline.language.templates import Renderer, is_record
from hookline.model.conditions import WithCriteria
from hookline.model.definition import Definition
from hookline.model.error_codes import Diagnosis, ErrorCode, no_such
from hookline.model.fields import ActionName, EntityName, Number, Template, within
from hookline.model.job import Job
from hookline.model.records import Entity, Permission, Record
from hookline.model.schedule import QuerySource
from hookline.model.values import Json

NO_SOURCE_RECORD = Diagnosis(ErrorCode.NOT_FOUND, "there is no source record")


async def permitted_entity(context: ActionContext, setting: str, written: str, permission: Permission) -> Entity:
    return permitted(await named_entity(context, setting, written), permission)


async def named_entity(context: ActionContext, setting: str, written: str) -> Entity:
    name = await context.render.line(setting, written)
    if name.value not in context.catalog.entities:
        raise ActionError(f"there is no entity {shown(name)!r:.200}", diagnosis=no_such("entity"))
    return context.catalog.entities[name.value]


def permitted(entity: Entity, permission: Permission) -> Entity:
    if permission not in entity.jobs_may:
        raise ActionError(
            f"jobs may not {permission} records of entity {entity.name!r}: see its jobs_may", code=ErrorCode.FORBIDDEN
        )
    return entity


class RecordQuery(WithCriteria):
    entity: EntityName
    order: Annotated[
        list[Template],
        BeforeValidator(
            lambda order: [order] if isinstance(order, str) else order, json_schema_input_type=str | list[str]
        ),
    ] = []
    limit: Annotated[Number, within(0, 10**9)] | None = None
    include_unpublished: bool | None = None

    async def bound(self, context: ActionContext, prefix: str = "") -> Query:
        query = await query_without_limit(self, context.job, context.render, prefix)
        return query if self.limit is None else query._replace(limit=await context.number(f"{prefix}limit", self.limit))


async def query_without_limit(settings: RecordQuery | QuerySource, job: Job, render: Renderer, prefix: str) -> Query:
    """Renders an action's or a schedule's query. Each reads its own limit, since they report a bad one differently."""
    with_drafts = settings.include_unpublished
    return Query(
        criteria=None if settings.criteria is None else await bound_criteria(settings, render, f"{prefix}criteria"),
        order=[(await render.line(f"{prefix}order", field)).value for field in settings.order],
        limit=None,
        published_only=not (job.synchronous if with_drafts is None else with_drafts),
    )


class RecordAddress(Definition):
    """`{entity, id}`, or `{action, index}` for one of the records that an action retrieved."""

    entity: EntityName | None = None
    id: Template | None = None
    action: ActionName | None = None
    index: Annotated[Number, within(0, 10**9)] = 1

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.model_fields_set not in ({"entity", "id"}, {"action"}, {"action", "index"}) or not (
            self.action or (self.entity and self.id is not None)
        ):
            raise ValueError("give entity and id, or action and index")
        return self


def _pick_source(written: object, info: ValidationInfo) -> object:
    if isinstance(written, dict):
        return RecordAddress.model_validate(written, context=info.context)
    if written not in ("event", "loop"):
        raise ValueError(f"must be event, loop, {{entity, id}} or {{action, index}}, not {written!r:.60}")
    return written


RecordSource = Annotated[Literal["event", "loop"] | RecordAddress, BeforeValidator(_pick_source)]


async def source_record(context: ActionContext, source: RecordSource, permission: Permission) -> tuple[Entity, Record]:
    """The record as it is stored now, which may differ from the copy in the event, loop item or result."""
    if isinstance(source, RecordAddress) and source.entity:
        entity = await permitted_entity(context, "source.entity", source.entity, permission)
        rendered = await context.render.line("source.id", source.id or "")
        record_id, shown_id = rendered.value, shown(rendered)
    else:
        copy = await _source_copy(context, source)
        entity = permitted(context.catalog.entity(str(copy["entity"])), permission)
        record_id = shown_id = str(copy["id"])
    if record := await context.use(Records).get(context.tenant, entity.name, record_id):
        return entity, record
    raise ActionError(
        f"no source record: there is no {entity.name} with the id {shown_id!r:.200}", diagnosis=NO_SOURCE_RECORD
    )


async def _source_copy(context: ActionContext, source: RecordSource) -> Json:
    if source == "event":
        if context.event.change is None:
            raise ActionError("no source record: the event is not about a record", diagnosis=NO_SOURCE_RECORD)
        return context.event.change.record
    if source == "loop":
        if not is_record(item := context.loop_element):
            raise ActionError("no source record: the action is not in a loop over records", diagnosis=NO_SOURCE_RECORD)
        return item
    result = context.result_of(source.action or "").value
    if not isinstance(result, dict) or not isinstance(records := result.get("records"), list):
        raise ActionError(
            f"no source record: {source.action!r} is not a retrieve_records action", diagnosis=NO_SOURCE_RECORD
        )
    if (index := await context.number("source.index", source.index)) >= len(records):
        raise ActionError(
            f"Index {index} does not exist in collection with {len(records)} elements", code=ErrorCode.NOT_FOUND
        )
    return records[index]
