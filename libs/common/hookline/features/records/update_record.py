from typing import Literal

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.features.records.action_settings import source_record
from hookline.features.records.action_writing import SourcedAction, render_data
from hookline.features.records.changes import RecordWrite
from hookline.language.templates import Rendered
from hookline.model.action import Place, RecordEffect
from hookline.model.fields import ValueSetting


class UpdateRecord(SourcedAction):
    """Replaces the given fields of a record, each as a whole. Leaves `id`, and `data`: the fields that it applied."""

    type: Literal["update_record"]
    data: ValueSetting

    def record_effect(self, place: Place) -> RecordEffect | None:
        return self.effect(place, self.source_entity(place), "updated")

    async def plan(self, context: ActionContext) -> tuple[RecordWrite, Done]:
        entity, record = await source_record(context, self.source, "update")
        data = await render_data(context, self.data)
        write = await RecordWrite.update(entity, record, data.value, None, context.clock)
        return write, Done.of(id=Rendered(record.id, False), data=data)
