"""What travels on the bus, besides events. Each is a hint and may come twice: the log says what is left to do."""

from hookline.model.events import Event, Stored
from hookline.model.ids import is_element
from hookline.model.topics import Topic


class Wake(Stored, frozen=True, tag="wake", tag_field="message"):
    """Look at this stream: it may be able to go on."""

    tenant: str
    stream: str


class ElementRange(Stored, frozen=True, tag="range", tag_field="message"):
    """Run these elements of a loop, all at once."""

    tenant: str
    loop: str
    start: int
    stop: int
    round: int = 1


class MailDue(Stored, frozen=True, tag="mail", tag_field="message"):
    """Look at this mail: it may be time to send it."""

    tenant: str
    id: str


class RunDue(Stored, frozen=True, tag="run", tag_field="message"):
    """Look at this run: it may be able to go on."""

    tenant: str
    run: str


Message = Event | Wake | ElementRange | MailDue | RunDue


def topic_of(message: Message) -> Topic:
    if isinstance(message, Event):
        return Topic.EVENTS
    if isinstance(message, MailDue):
        return Topic.MAIL
    if isinstance(message, RunDue):
        return Topic.BATCHES
    return Topic.BATCHES if isinstance(message, Wake) and not is_element(message.stream) else Topic.ELEMENTS
