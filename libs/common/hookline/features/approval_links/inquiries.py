"""What a link asks, and what has become of that question, as the batch's log tells."""

from collections.abc import Sequence
from typing import NamedTuple

from hookline.engine.evolve import fold
from hookline.engine.questions import open_question
from hookline.features.approval_links.links import Link
from hookline.model.entries import ActionWaiting, ElementsRecounted, ElementsRetried, Entry, Resumed, Warned


class Inquiry(NamedTuple):
    job: str
    message: str
    until: int
    open_id: str | None  # the question's id, while it can be answered
    answer: Resumed | None
    has_expired: bool


def inquiry_of(link: Link, log: Sequence[Entry], now_ms: int) -> Inquiry:
    seq, asked = next(
        (seq, entry) for seq, entry in enumerate(log, 1) if seq > link.asked_after and isinstance(entry, ActionWaiting)
    )
    closing = next(
        (entry for entry in log[seq:] if not isinstance(entry, Warned | ElementsRetried | ElementsRecounted)), None
    )
    state, has_expired = fold(log), (closing.at if closing else now_ms) >= asked.until
    question = open_question(link.batch, state)
    open_id = question.id if question and question.action.waiting_seq == seq and not has_expired else None
    answer = closing if isinstance(closing, Resumed) else None
    return Inquiry(state.batch.job, asked.reason, asked.until, open_id, answer, has_expired)
