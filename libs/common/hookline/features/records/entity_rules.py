"""The rules for saving an entity."""

from hookline.core.catalog.catalog import Catalog
from hookline.core.journal.writes import Write
from hookline.features.definitions.rules import Rules
from hookline.features.records.schemas import check_schema
from hookline.features.records.store.indexes.keys import layouts_of
from hookline.features.records.store.indexes.states import SetIndexes
from hookline.model.kinds import ENTITY
from hookline.model.levels import RECORD_INDEXES, Feature
from hookline.model.records import Entity


class EntityRules(Rules[Entity]):
    applies_to = ENTITY

    def check(self, parsed: Entity) -> None:
        check_schema("schema", parsed.json_schema)

    def needs(self, parsed: Entity) -> Feature | None:
        return RECORD_INDEXES if parsed.indexes else None

    def writes(self, name: str, parsed: Entity | None, catalog: Catalog, now_ms: int) -> list[Write]:
        before, after = (layouts_of(entity) if entity else [] for entity in (catalog.entities.get(name), parsed))
        return [] if before == after else [SetIndexes(catalog.name, name, before, after)]
