"""An action type is its settings, as fields, and one function."""

from abc import abstractmethod

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Outcome
from hookline.model.action import Action


class ActionType(Action):
    @abstractmethod
    async def run(self, context: ActionContext) -> Outcome:
        """Do the work, or go on with it; raise a HooklineError to fail.

        It may be called again for the same action: after a pause, a crash or a conflict. So call `context.start_call`
        before any effect outside Hookline, and make changes to Hookline's database through `context.write`.
        """
