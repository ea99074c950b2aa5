"""How far an entity's indexes are built, as the API shows it."""

from typing import Literal

from typing_extensions import TypedDict

from hookline.features.records.store import Records
from hookline.features.records.store.indexes.keys import layouts_of
from hookline.features.records.store.indexes.states import IndexState, Status
from hookline.model.job import without_annotations
from hookline.model.kinds import ENTITY, Kind
from hookline.model.records import Entity
from hookline.model.values import JsonObject


class IndexStateView(TypedDict):
    """Queries use an index once it is `ready`. Until then, `indexed` says how many records the build has done."""

    fields: list[str]
    status: Literal["building", "ready"]
    indexed: int | None


async def with_index_states(records: Records, tenant: str, kind: Kind, document: JsonObject) -> JsonObject:
    """Adds `index_states` to an entity that has indexes."""
    if kind is not ENTITY or "indexes" not in document:
        return document
    entity = Entity.model_validate(without_annotations(document))
    states = {state.as_index.layout: state for state in await records.indexes(tenant, entity.name)}
    views = [
        _view(fields, states.get(layout)) for fields, layout in zip(entity.indexes, layouts_of(entity), strict=True)
    ]
    return document | {"index_states": views}


def _view(fields: list[str], state: IndexState | None) -> IndexStateView:
    if state and state.status == Status.READY:
        return {"fields": fields, "status": "ready", "indexed": None}
    return {"fields": fields, "status": "building", "indexed": state.indexed if state else 0}
