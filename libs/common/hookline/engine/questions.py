"""What a batch is asking a person."""

from typing import NamedTuple

from hookline.engine.state import ActionState, State
from hookline.model.entries import Status
from hookline.model.ids import derived_id


class Question(NamedTuple):
    id: str
    action: ActionState


def open_question(batch: str, state: State) -> Question | None:
    """The question that the batch waits to have answered. Its id is derived from its place in the log, not stored."""
    for action in state.actions.values():
        if action.for_person and action.status is Status.WAITING:
            return Question(question_id(batch, action), action)
    return None


def question_id(batch: str, action: ActionState) -> str:
    """Of the last question that the action has asked."""
    return derived_id(batch, "question", action.waiting_seq)
