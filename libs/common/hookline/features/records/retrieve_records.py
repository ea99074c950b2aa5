from typing import Annotated, Literal

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.deadline import within_deadline
from hookline.core.actions.outcomes import Done
from hookline.features.records.action_settings import RecordQuery, permitted_entity
from hookline.features.records.store import Records
from hookline.model.errors import LimitError
from hookline.model.fields import Number, within
from hookline.model.values import Json, dump_json
from hookline.sharing.holding import hold_result, weigh

SAMPLE_SIZE = 16


class RetrieveRecords(ActionType, RecordQuery):
    """Finds records. Leaves `records` and, when exactly one came back, `record`."""

    type: Literal["retrieve_records"]
    offset: Annotated[Number, within(0, 10**9)] = 0

    async def run(self, context: ActionContext) -> Done:
        entity = await permitted_entity(context, "entity", self.entity, "retrieve")
        query, limits = await self.bound(context), context.limits
        one_too_many = limits.max_retrieved_records + 1
        query = query._replace(
            limit=one_too_many if query.limit is None else min(query.limit, one_too_many),
            offset=await context.number("offset", self.offset),
        )

        async def find() -> list[Json]:
            found = await context.use(Records).find(context.tenant, entity, query)
            return [record.as_json() for record in found.records]

        async with within_deadline(context):
            records = await hold_result(find, _weigh_by_sample)
        if len(records) == one_too_many:
            past = limits.exceeded("max_retrieved_records", "the number of records")
            raise LimitError(
                f"{past}; narrow the criteria, or go through them with a loop's query source", diagnosis=past.diagnosis
            )
        return Done({"records": records} | ({"record": records[0]} if len(records) == 1 else {}))


def _weigh_by_sample(records: list[Json]) -> int:
    sample = records[:: len(records) // SAMPLE_SIZE + 1]
    return weigh(dump_json(sample)) * len(records) // len(sample) if sample else 0
