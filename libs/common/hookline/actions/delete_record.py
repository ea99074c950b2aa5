from typing import Literal

from hookline.actions.context import ActionContext
from hookline.actions.outcomes import Done
from hookline.actions.record_settings import source_record
from hookline.actions.record_writing import SourcedAction
from hookline.model.action import Place, RecordEffect
from hookline.records.changes import RecordWrite


class DeleteRecord(SourcedAction):
    """Leaves `message`."""

    type: Literal["delete_record"]

    def record_effect(self, place: Place) -> RecordEffect | None:
        return self.effect(place, self.source_entity(place), "deleted")

    async def plan(self, context: ActionContext) -> tuple[RecordWrite, Done]:
        entity, record = await source_record(context, self.source, "delete")
        done = Done({"message": f"Deleted {entity.name} {record.id}"})
        return RecordWrite.delete(entity, record), done
