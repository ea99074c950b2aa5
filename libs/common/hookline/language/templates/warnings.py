"""The warning that a batch gets when a template goes on with a value that is probably wrong."""

from collections.abc import Callable
from typing import NamedTuple

from hookline.model.values import show_json

LONGEST_QUOTED = 100
VALUE_FOLLOWS = " (the value: "
_LONGEST_SETTING = 200


class TemplateWarning(NamedTuple):
    setting: str
    problem: str
    """Quotes no data, so it can be shown after a secret was read."""
    quoted: str | None = None
    """The value at fault. None after a secret was read."""

    @property
    def message(self) -> str:
        value = f"{VALUE_FOLLOWS}{self.quoted})" if self.quoted else ""
        return f"{self.setting[:_LONGEST_SETTING]}: {self.problem}{value}"


OnWarning = Callable[[TemplateWarning], None]


def quote(value: object) -> str | None:
    """Short text as JSON, or None. It is never cut, since masking would miss half a secret."""
    return show_json(value) if isinstance(value, str) and len(value) <= LONGEST_QUOTED else None
