from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done
from hookline.features.records.action_settings import named_entity, permitted
from hookline.features.records.action_writing import WritingAction, render_data, render_id
from hookline.features.records.changes import RecordWrite
from hookline.features.records.store import Records
from hookline.features.records.store.unique import path_of
from hookline.language.criteria import read
from hookline.language.templates import Rendered
from hookline.model.action import Place, RecordEffect
from hookline.model.error_codes import ErrorCode
from hookline.model.fields import EntityName, ValueSetting
from hookline.model.levels import UPSERT, Feature
from hookline.model.masking import spellings
from hookline.model.records import Entity, Record
from hookline.model.values import Json, JsonObject, dump_json


class Lookup(NamedTuple):
    entity: Entity
    value: Rendered[Json]  # of the matched field
    record: Record | None


class UpsertRecord(WritingAction):
    """Updates the record that `match` names, or creates it. Leaves `id`, `data` as applied, and `created`."""

    type: Literal["upsert_record"]
    entity: EntityName
    match: ValueSetting = Field(description="`{id: ...}`, or one of the entity's unique fields with its value")
    data: ValueSetting

    @field_validator("match")
    @classmethod
    def _check_match(cls, written: Json) -> Json:
        if not isinstance(written, dict) or len(written) != 1:
            raise ValueError("must be a mapping with one key: id, or one of the entity's unique fields")
        if not all(isinstance(value, str | int | float) for value in written.values()):
            raise ValueError("must give its field a value: text, a number, a boolean or a template")
        return written

    @property
    def field(self) -> str:
        return str(*self.match)

    def why_not_unique(self, entity: Entity) -> str | None:
        if self.field == "id" or path_of(self.field) in map(path_of, entity.unique):
            return None
        return (
            f"{self.field!r:.200} is not a unique field of {entity.name}; "
            f"match on {' or '.join(['id', *entity.unique])}, or add it to the entity's unique"
        )

    def needs(self) -> Iterator[Feature]:
        yield UPSERT

    def record_effect(self, place: Place) -> RecordEffect | None:
        return self.effect(place, self.entity, "created", "published", "updated")

    async def would_update_now(self, context: ActionContext) -> bool:
        return (await self._look_up(context)).record is not None

    async def plan(self, context: ActionContext) -> tuple[RecordWrite, Done]:
        entity, (value, is_secret), record = await self._look_up(context)
        permitted(entity, "update" if record else "create")
        data, is_by_id = await render_data(context, self.data), self.field == "id"
        if not is_by_id and (record is None or self._would_be_lost(data.value)):
            data = Rendered(_with_value(data.value, path_of(self.field), value), data.secret or is_secret)
        fields, clock = data.value, context.clock
        if record:
            write = await RecordWrite.update(entity, record, fields, None, clock)
        else:
            write = await RecordWrite.create(entity, value if is_by_id else None, fields, True, clock)
        record_id = Rendered(write.record.id, is_by_id and is_secret)
        return write, Done.of(id=record_id, data=data, created=Rendered(record is None, False))

    def _would_be_lost(self, fields: JsonObject) -> bool:
        """Whether these fields would wipe out the matched value, so that the next upsert made a second record."""
        path = path_of(self.field)
        return path[0] in fields and read(fields, path) is None

    async def _look_up(self, context: ActionContext) -> Lookup:
        entity, records = await named_entity(context, "entity", self.entity), context.use(Records)
        setting, written = f"match.{self.field}", self.match[self.field]
        if self.field == "id":
            record_id = await render_id(context, setting, written if isinstance(written, str) else dump_json(written))
            return Lookup(entity, record_id, await records.get(context.tenant, entity.name, record_id.value))
        if cause := self.why_not_unique(entity):
            raise ActionError(f"match: {cause}", code=ErrorCode.INVALID)
        value = await context.render.field(setting, written)
        if value.value == "" or not isinstance(value.value, str | int | float):
            problem = "is missing or empty" if value.value in (None, "") else "is not text, a number or a boolean"
            raise ActionError(f"{setting} {problem}, so it names no record", code=ErrorCode.INVALID)
        if value.secret:
            context.secrets += spellings(value.value)
        return Lookup(entity, value, await records.holding(context.tenant, entity.name, self.field, value.value))


def _with_value(fields: Json, path: tuple[str, ...], value: Json) -> Json:
    if not path:
        return value
    fields = fields if isinstance(fields, dict) else {}
    return {path[0]: None} | fields | {path[0]: _with_value(fields.get(path[0]), path[1:], value)}
