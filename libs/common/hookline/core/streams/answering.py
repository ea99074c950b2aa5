"""A person's answer to what a batch asks."""

from typing import NamedTuple

from hookline.core.streams.stream import Stream
from hookline.engine.questions import Question, open_question
from hookline.model.entries import Resumed
from hookline.model.errors import StateError
from hookline.model.values import Json


class PersonsAnswer(NamedTuple):
    approved: bool
    actor: str
    data: Json = None
    comment: str | None = None


def answer_question(stream: Stream, answer: PersonsAnswer, question_id: str | None = None) -> Question:
    """Record the answer, for the stream's next commit. Without `question_id`, it answers whichever question is open."""
    state, now = stream.state, stream.now_ms()
    if (question := open_question(stream.id, state)) is None:
        raise StateError(f"the batch is not waiting for a person's answer; it is {state.status}")
    if question_id not in (None, question.id):
        raise StateError(f"this question is closed, or is another batch's; the open one is at {question.action.name!r}")
    if (state.retry_at or 0) <= now:
        raise StateError("the batch is not waiting for a person's answer: the time for it has run out")
    stream.record(Resumed(now, question.action.name, *answer))
    stream.enqueue()
    return question
