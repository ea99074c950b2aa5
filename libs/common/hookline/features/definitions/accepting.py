"""Parses and checks a definition of any kind, by that kind's rules."""

from functools import cache
from typing import Any

from hookline.features.definitions.rules import Draft, Rules
from hookline.features.installed.built_in import built_in_subclasses
from hookline.model.action import ActionTypes
from hookline.model.kinds import Kind
from hookline.model.limits import Limits
from hookline.model.values import Json


@cache
def rules_of(kind: Kind) -> Rules[Any]:
    own: list[type[Rules[Any]]] = [rules for rules in built_in_subclasses(Rules) if rules.applies_to is kind]
    return own[0]() if own else Rules()


def accept(kind: Kind, name: str | None, written: Json, types: ActionTypes, limits: Limits) -> Draft[Any]:
    """`written` is the body of a PUT. `name` may be None if that has its own. Slow for a large definition."""
    return rules_of(kind).accept(kind, name, written, types, limits)
