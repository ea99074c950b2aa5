"""Loads the action types of other packages. A faulty extension disables only its own type."""

import inspect
from collections.abc import Iterator
from importlib.metadata import EntryPoint
from typing import get_args

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, Outcome, Wait
from hookline.model.action import Place
from hookline.model.definition import unknown_choice
from hookline.model.error_codes import ErrorCode
from hookline.model.errors import Fault, HooklineError
from hookline.model.triggers import AnyTrigger
from hookline.model.values import dump_json

_TRIGGER_TYPES = [name for kind in get_args(AnyTrigger) for name in get_args(kind.model_fields["type"].annotation)]


class ExtensionError(HooklineError):
    pass


def names_of(kind: type[ActionType]) -> tuple[str, ...]:
    """The values of `type` that select this class. A base class that several types share has none."""
    return get_args(kind.model_fields["type"].annotation)


def origin_of(entry: EntryPoint) -> str:
    return f"{entry.value} of {entry.dist.name} {entry.dist.version}" if entry.dist else entry.value


def load_extension(entry: EntryPoint) -> type[ActionType]:
    try:
        kind = entry.load()
    except (Exception, SystemExit) as error:
        raise ExtensionError(f"{origin_of(entry)} failed to load ({type(error).__name__}: {error})") from error
    if fault := _fault_of(kind, entry.name):
        raise ExtensionError(f"{origin_of(entry)} {fault}")
    return _guarded(kind)


def _fault_of(kind: object, name: str) -> str | None:
    if not (isinstance(kind, type) and issubclass(kind, ActionType)):
        return "is not a subclass of hookline.extension.ActionType"
    if name not in names_of(kind):
        return f'must declare type: Literal["{name}"], the name of its entry point'
    if inspect.isabstract(kind) or not inspect.iscoroutinefunction(kind.run):
        return "must define async def run(self, context)"
    if not isinstance(kind.triggers, tuple | list | set | frozenset | None):
        return 'must give its triggers as a tuple, such as ("web",)'
    if unknown := [trigger for trigger in kind.triggers or () if trigger not in _TRIGGER_TYPES]:
        return f"names an {unknown_choice('trigger type', unknown[0], _TRIGGER_TYPES)}"
    return None


def _guarded(kind: type[ActionType]) -> type[ActionType]:
    """Checks at run time what the type checker and the tests check of a built-in type."""

    def faults(self: ActionType, place: Place) -> Iterator[Fault]:
        # `triggers` holds whether or not the type's own `faults` calls the base's.
        yield from dict.fromkeys([*ActionType.faults(self, place), *kind.faults(self, place)])

    async def run(self: ActionType, context: ActionContext) -> Outcome:
        outcome = await kind.run(self, context)
        if not isinstance(outcome, Outcome):
            raise ActionError(
                f"the {self.type} action returned {type(outcome).__name__}, and not Done, TryAgain, Pause or Wait",
                code=ErrorCode.CRASHED,
            )
        try:
            dump_json(outcome if isinstance(outcome, Wait) else outcome[:2] if isinstance(outcome, Done) else None)
        except (TypeError, ValueError, RecursionError) as error:
            raise ActionError(
                f"the result of the {self.type} action is not JSON: {error}", code=ErrorCode.CRASHED
            ) from None
        return outcome

    return type(kind.__name__, (kind,), {"__module__": kind.__module__, "faults": faults, "run": run})
