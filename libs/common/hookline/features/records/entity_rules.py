"""The rules for saving an entity."""

from hookline.features.definitions.rules import Rules
from hookline.features.records.schemas import check_schema
from hookline.model.kinds import ENTITY
from hookline.model.records import Entity


class EntityRules(Rules[Entity]):
    applies_to = ENTITY

    def check(self, parsed: Entity) -> None:
        check_schema("schema", parsed.json_schema)
