from typing import Literal

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.features.records.action_settings import permitted_entity
from hookline.features.records.action_writing import WritingAction, render_data
from hookline.features.records.changes import RecordWrite
from hookline.language.templates import Rendered
from hookline.model.action import Place, RecordEffect
from hookline.model.fields import EntityName, ValueSetting


class CreateRecord(WritingAction):
    """Creates a record. Leaves `id` and `data`."""

    type: Literal["create_record"]
    entity: EntityName
    data: ValueSetting

    def record_effect(self, place: Place) -> RecordEffect | None:
        return self.effect(place, self.entity, "created", "published")

    async def plan(self, context: ActionContext) -> tuple[RecordWrite, Done]:
        entity = await permitted_entity(context, "entity", self.entity, "create")
        data = await render_data(context, self.data)
        write = await RecordWrite.create(entity, None, data.value, True, context.clock)
        return write, Done.of(id=Rendered(write.record.id, False), data=data)
