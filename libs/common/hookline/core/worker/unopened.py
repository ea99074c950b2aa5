"""Large events wait in their lanes unread, since reading one can be slow, can fail, and takes memory."""

from typing import NamedTuple

from hookline.model.events import Event
from hookline.model.ids import derived_id
from hookline.model.messages import (
    CancelDue,
    ConnectionDue,
    ElementRange,
    MailDue,
    Message,
    PermitDue,
    RunDue,
    Wake,
    WakesDue,
)
from hookline.sharing.holding import weigh
from hookline.sharing.memory import UNCOUNTED_BYTES

_ALWAYS_LIGHT = 2_048


class Unopened(NamedTuple):
    """Stands for an event until its turn comes."""

    tenant: str
    work: str


def while_it_waits(event: Event, text: str | bytes) -> tuple[Event | Unopened, int]:
    """The event and what it weighs or, if that is much, a stand-in. Its `text` is then parsed again in its turn."""
    if len(text) <= _ALWAYS_LIGHT:
        return event, 0
    weight = weigh(text)
    return (event, weight) if weight <= UNCOUNTED_BYTES else (Unopened(event.tenant, work_of(event)), 0)


def work_of(message: Message | Unopened) -> str:
    """A name for what the message asks, the same for its repeats. For a batch's work, it starts with the batch's id."""
    match message:
        case Unopened():
            return message.work
        case Wake(lines_of=str(job)):
            return f"lines {job}"
        case Wake():
            return message.stream
        case ElementRange():
            return f"{message.loop} {message.start} {message.stop}"
        case PermitDue():
            return f"permit {message.batch} {message.gate}"
        case CancelDue():
            return f"cancel {message.batch}"
        case WakesDue():
            return f"wakes {message.key} {message.place}"
        case ConnectionDue():
            return f"connection {message.connection}"
        case RunDue():
            return f"run {message.run}"
        case MailDue():
            return f"mail {message.id}"
        case Event():
            return f"event {derived_id(message.id or message.trace_id)}"
