"""What the runner asks of an action type that has elements."""

from abc import abstractmethod

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.engine.loops import Loop
from hookline.model.errors import HooklineError


class LoopingAction(ActionType):
    @abstractmethod
    async def failure_of(self, context: ActionContext, loop: Loop) -> HooklineError | None:
        """The action's error, given how its elements ended. None if it succeeds."""

    @abstractmethod
    async def result_of(self, context: ActionContext, loop: Loop) -> Done: ...

    async def note_cancelled(self, context: ActionContext) -> None:
        """Its batch was cancelled, and its elements have ended. It may set `context.joined`."""
