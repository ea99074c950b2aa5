from typing import Literal

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.features.records.action_settings import source_record
from hookline.features.records.action_writing import SourcedAction
from hookline.features.records.changes import RecordWrite
from hookline.model.action import Place, RecordEffect


class DeleteRecord(SourcedAction):
    """Deletes a record. Leaves `message`."""

    type: Literal["delete_record"]

    def record_effect(self, place: Place) -> RecordEffect | None:
        return self.effect(place, self.source_entity(place), "deleted")

    async def plan(self, context: ActionContext) -> tuple[RecordWrite, Done]:
        entity, record = await source_record(context, self.source, "delete")
        done = Done({"message": f"Deleted {entity.name} {record.id}"})
        return RecordWrite.delete(entity, record), done
