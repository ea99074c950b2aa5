"""What the rest of Hookline hands to templates, besides plain JSON values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from jinja2 import ChainableUndefined

_RECORD_KEYS = frozenset({"id", "entity", "data", "published", "version", "created_at", "updated_at"})


class Exposed:
    """An object that templates see. They reach only what `exposed` lists, as {template's name: attribute}.

    A long render starts again in a worker thread, so its members must be safe to read twice, and from there.
    """

    __slots__ = ()
    exposed: ClassVar[Mapping[str, str]] = {}


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    """The value of one of a renderer's names. A template that uses the name gets `value`, and has read a secret."""

    value: object


class Headers(dict[str, str]):
    """HTTP headers: built from lower-case names, and looked up in any letter case."""

    __slots__ = ()

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(_lower(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(_lower(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(_lower(name), default)


def _lower(name: Any) -> Any:
    return name.lower() if isinstance(name, str) else name


class Unplaceable(ChainableUndefined):
    """A null that stands for something that templates cannot hold. It can be tested, but placing it fails."""

    __slots__ = ()

    @property
    def reason(self) -> str:
        return str(self._undefined_hint)

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, Unplaceable)

    def __hash__(self) -> int:
        return hash(None)


def is_record(value: object) -> bool:
    """Records are known by their shape, which survives being stored as an action's result."""
    return isinstance(value, Mapping) and value.keys() == _RECORD_KEYS
