"""A stand-in for an action type that is not installed, so that a saved job still starts and fails at that action."""

from collections.abc import Iterator

from pydantic import ConfigDict, model_validator

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Outcome
from hookline.model.action import Place
from hookline.model.definition import unknown_choice
from hookline.model.error_codes import NOT_INSTALLED
from hookline.model.errors import Fault


class InstalledTypes(dict[str, type[ActionType]]):
    """By name. Looking up any other name gives the stand-in."""

    def __init__(self, types: dict[str, type[ActionType]]) -> None:
        super().__init__(types)
        self.unusable: dict[str, str] = {}  # by type name: why its extension cannot be used

    def __missing__(self, name: str) -> type[ActionType]:
        return MissingType


class MissingType(ActionType):
    model_config = ConfigDict(extra="allow")

    _installed: InstalledTypes

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_settings(cls, written: object) -> object:
        return written  # only the real type knows its settings

    def model_post_init(self, context: InstalledTypes) -> None:
        self._installed = context

    def faults(self, place: Place) -> Iterator[Fault]:
        yield Fault(f"{place.path}.type", self._unusable() or unknown_choice("action type", self.type, self._installed))

    async def run(self, context: ActionContext) -> Outcome:
        raise ActionError(
            self._unusable()
            or f"this process lacks the action type {self.type!r}: install its extension in every service, then retry",
            diagnosis=NOT_INSTALLED,
        )

    def _unusable(self) -> str | None:
        why = self._installed.unusable.get(self.type)
        return why and f"the action type {self.type!r} cannot be used: {why}"
