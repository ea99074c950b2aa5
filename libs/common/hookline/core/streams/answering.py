"""A person's answer to what a batch asks."""

from typing import NamedTuple

from hookline.core.streams.stream import Stream
from hookline.engine.questions import Question, open_question, question_id
from hookline.model.entries import Resumed, Status
from hookline.model.errors import StateError
from hookline.model.values import Json

LONGEST_COMMENT = 2_000


class PersonsAnswer(NamedTuple):
    approved: bool
    actor: str
    data: Json = None
    comment: str | None = None


def answer_question(stream: Stream, answer: PersonsAnswer, asked: str | None = None) -> Question:
    """Record the answer, for the stream's next commit. `asked` is a question's id; without it, any will do."""
    state, now = stream.state, stream.now_ms()
    question = open_question(stream.id, state)
    if asked and not (question and question.id == asked) and (cause := _why_closed(stream, asked)):
        raise StateError(f"this question is closed: {cause}")
    if question is None:
        raise StateError(f"the batch is not waiting for a person's answer; its status is {state.status}")
    if asked not in (None, question.id):
        raise StateError(f"this question is closed, or is another batch's; the open one is at {question.action.name!r}")
    if (state.retry_at or 0) <= now:
        raise StateError("the batch is not waiting for a person's answer: the time for it has run out")
    stream.record(Resumed(now, question.action.name, *answer))
    stream.enqueue()
    return question


def _why_closed(stream: Stream, asked: str) -> str | None:
    """None if none of the batch's actions has asked it last."""
    action = next((each for each in stream.state.actions.values() if question_id(stream.id, each) == asked), None)
    if action is None:
        return None
    if given := action.answer:
        return f"{given.actor} has already {'approved' if given.approved else 'rejected'} it"
    return "the batch was cancelled" if stream.state.status is Status.CANCELLED else "nobody answered it in time"
