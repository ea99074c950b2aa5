from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.features.records.action_settings import permitted_entity
from hookline.features.records.action_writing import WritingAction, render_data, render_id
from hookline.features.records.changes import RecordWrite
from hookline.language.templates import Rendered
from hookline.model.action import Place, RecordEffect
from hookline.model.fields import EntityName, Template, ValueSetting
from hookline.model.levels import CHOSEN_RECORD_ID, Feature


class CreateRecord(WritingAction):
    """Creates a record. Leaves `id` and `data`."""

    type: Literal["create_record"]
    entity: EntityName
    id: Template | None = Field(default=None, description="The record's id; without it, one is made")
    data: ValueSetting

    def needs(self) -> Iterator[Feature]:
        if "id" in self.model_fields_set:
            yield CHOSEN_RECORD_ID

    def record_effect(self, place: Place) -> RecordEffect | None:
        return self.effect(place, self.entity, "created", "published")

    async def plan(self, context: ActionContext) -> tuple[RecordWrite, Done]:
        entity = await permitted_entity(context, "entity", self.entity, "create")
        data = await render_data(context, self.data)
        record_id, is_secret = (None, False) if self.id is None else await render_id(context, "id", self.id)
        write = await RecordWrite.create(entity, record_id, data.value, True, context.clock)
        return write, Done.of(id=Rendered(write.record.id, is_secret), data=data)
