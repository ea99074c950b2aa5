"""The action types that this installation has. A built-in one is found by being in this package."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import get_args

from hookline import actions
from hookline.actions.base import ActionType
from hookline.model.action import ActionTypes


def installed_action_types() -> ActionTypes:
    # A base that several types share has no name under `type`.
    return {name: kind for kind in _built_in() for name in get_args(kind.model_fields["type"].annotation)}


def _built_in() -> Iterator[type[ActionType]]:
    for found in pkgutil.iter_modules(actions.__path__, f"{actions.__name__}."):
        for value in vars(importlib.import_module(found.name)).values():
            if isinstance(value, type) and issubclass(value, ActionType) and value.__module__ == found.name:
                yield value
