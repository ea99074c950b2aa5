"""The rules for saving a template file. Its definition is plain text, not a mapping."""

from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.search import Neighbours
from hookline.features.definitions.rules import Draft, Rules
from hookline.features.review import check_template_path, template_warnings
from hookline.model.action import ActionTypes, Notice
from hookline.model.kinds import TEMPLATE, Kind
from hookline.model.limits import Limits
from hookline.model.values import Json


class TemplateFileRules(Rules[str]):
    applies_to = TEMPLATE

    def accept(self, kind: Kind, name: str | None, written: Json, types: ActionTypes, limits: Limits) -> Draft[str]:
        assert name is not None
        check_template_path(name)
        return Draft(kind, name, written, written)

    def warnings(self, parsed: str, name: str, neighbours: Neighbours) -> list[Notice]:
        return template_warnings(name, parsed, neighbours)

    def stored(self, draft: Draft[str], catalog: Catalog) -> Json:
        return draft.parsed
