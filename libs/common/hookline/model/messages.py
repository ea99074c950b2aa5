"""What travels on the bus, besides events. Each is a hint and may come twice: the log says what is left to do."""

from typing import Literal, get_args

from hookline.model.events import Event, Stored
from hookline.model.ids import is_element
from hookline.model.topics import Topic

Priority = Literal["high", "medium", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
MEDIUM = PRIORITIES.index("medium")


class Wake(Stored, frozen=True, tag="wake", tag_field="message"):
    """Asks a worker to check a stream, which may be able to go on."""

    tenant: str
    stream: str
    priority: int = MEDIUM  # its place in PRIORITIES
    # With a job's name: look at that job's lines instead, from the batch after `stream`. It is no message of its own,
    # so that an older release can read it.
    lines_of: str | None = None
    after_pause: bool = False  # with `lines_of`: it is the job's pause that has ended, and not a limit that has changed


class ElementRange(Stored, frozen=True, tag="range", tag_field="message"):
    """Run these elements of a loop, all at once."""

    tenant: str
    loop: str
    start: int
    stop: int
    round: int = 1


class MailDue(Stored, frozen=True, tag="mail", tag_field="message"):
    """Asks the mailer to check a mail, which may be due."""

    tenant: str
    id: str


class RunDue(Stored, frozen=True, tag="run", tag_field="message"):
    """Asks a worker to check a run, which may be able to go on."""

    tenant: str
    run: str


class PermitDue(Stored, frozen=True, tag="permit", tag_field="message"):
    """This batch started one period ago, so its throttle's permit is free again."""

    tenant: str
    batch: str
    gate: str
    round: int


class CancelDue(Stored, frozen=True, tag="cancel", tag_field="message"):
    """An event fits this batch's `cancel_on`. Unlike a wake, it does not wait for the batch's call in flight."""

    tenant: str
    batch: str


class WakesDue(Stored, frozen=True, tag="wakes", tag_field="message"):
    """The event that is filed here has more subscribers to wake."""

    tenant: str
    key: str
    place: str


class ConnectionDue(Stored, frozen=True, tag="connection", tag_field="message"):
    """Calls that wait for this connection may be able to go on."""

    tenant: str
    connection: str


Message = Event | Wake | ElementRange | MailDue | RunDue | PermitDue | CancelDue | WakesDue | ConnectionDue


def topic_of(message: Message) -> Topic:
    if isinstance(message, Wake):
        return Topic.ELEMENTS if is_element(message.stream) else Topic.BATCHES
    if isinstance(message, Event):
        return Topic.EVENTS
    if isinstance(message, ElementRange):
        return Topic.ELEMENTS
    return Topic.MAIL if isinstance(message, MailDue) else Topic.BATCHES


def priority_of(message: Message) -> int:
    if isinstance(message, Wake):
        return min(max(message.priority, 0), len(PRIORITIES) - 1)
    # These go first: they are quick, and batches depend on them.
    return 0 if isinstance(message, PermitDue | CancelDue | ConnectionDue) else MEDIUM


def weight_of(message: Message) -> int:
    """How much of its tenant's `max_running` it takes."""
    return max(message.stop - message.start, 1) if isinstance(message, ElementRange) else 1
