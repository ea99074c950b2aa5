"""How a kind of definition is checked and stored. The defaults suit a kind that its model checks fully."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.search import Neighbours
from hookline.core.journal.writes import Write
from hookline.model.action import ActionTypes, Notice
from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError
from hookline.model.job import without_annotations
from hookline.model.kinds import Kind
from hookline.model.levels import Feature
from hookline.model.limits import Limits
from hookline.model.values import Json, dump_json

P = TypeVar("P")


@dataclass(frozen=True)
class Draft(Generic[P]):
    """A definition with no fault of its own. It has not been checked against the tenant's others."""

    kind: Kind
    name: str
    written: Json
    parsed: P


class Rules(Generic[P]):
    """A subclass needs no registering: it is found in any module directly in a feature's folder."""

    applies_to: ClassVar[Kind]

    def accept(self, kind: Kind, name: str | None, written: Json, types: ActionTypes, limits: Limits) -> Draft[P]:
        """`name` is that of the URL, if there is one. Raises an InvalidError with the path of each fault."""
        if isinstance(written, dict):
            if name is not None and written.get("name", name) != name:
                raise InvalidError([Fault("name", f"is {written['name']!r:.200}, but the URL names {name!r:.200}")])
            written = ({} if name is None else {"name": name}) | without_annotations(written)
        parsed = self.parse(kind, written, types, limits)
        return Draft(kind, written["name"], written, parsed)

    def parse(self, kind: Kind, written: Json, types: ActionTypes, limits: Limits) -> P:
        assert kind.model
        parsed: Any = parse_definition(kind.model, written)
        self.check(parsed)
        return parsed  # type: ignore[no-any-return]

    def check(self, parsed: P) -> None:
        """Raises an InvalidError for what the model cannot check."""

    def check_among_others(self, draft: Draft[P], catalog: Catalog) -> None:
        """Raises if it does not fit with what else the tenant has defined."""

    def needs(self, parsed: P) -> Feature | None:
        """The newest feature that it uses. It cannot be saved while a process is too old for that."""
        return None

    def warnings(self, parsed: P, name: str, neighbours: Neighbours) -> list[Notice] | None:
        """None if the kind never has any, so that the API's reply has no `warnings`."""
        return None

    def stored(self, draft: Draft[Any], catalog: Catalog) -> Json:
        """The body to store."""
        return draft.parsed.model_dump(exclude={"kind"})

    def is_saved(self, draft: Draft[P], catalog: Catalog) -> bool:
        """Whether the same definition is already stored, so that saving it makes no new version."""
        return catalog.body(draft.kind, draft.name) == dump_json(self.stored(draft, catalog))

    def writes(self, name: str, parsed: P | None, catalog: Catalog, now_ms: int) -> list[Write]:
        """What commits together with a new version or, for None, with the deletion."""
        return []
