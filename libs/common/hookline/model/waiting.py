"""What a waiting stream waits for. Every wait also has a time at which it is over."""

from typing import ClassVar

from msgspec import Struct

from hookline.model.events import Stored


class Awaited(Struct, frozen=True):
    """A new way of waiting is a subclass, which `ActionWaiting` must know how to store."""

    kind: ClassVar[str]  # stored in `batches.waits_for`, so it never changes
    span_name: ClassVar[str]  # of the wait in a trace


class ForTime(Awaited, frozen=True):
    """A delay, or a before job's deferral: nothing ends it early."""

    kind = "time"
    span_name = "waiting"


class ForPerson(Awaited, frozen=True):
    """An approval, or an agent's handover: a person's answer ends it."""

    kind = "person"
    span_name = "waiting for a person"


class Subscription(Stored, frozen=True):
    """The events that a stream asks for, by a wait or by `cancel_on`. It holds hashes of the values, not the values."""

    types: tuple[str, ...]
    keys: tuple[str, ...]  # one for each type
    spellings: str
    since: int  # an event that was accepted earlier does not count
    passed: tuple[str, ...] = ()  # nor do these
    rule: int = 0  # its place in `cancel_on`, from 1
    until: int | None = None  # a wait's timeout


class ForEvent(Awaited, frozen=True):
    kind = "event"
    span_name = "waiting for an event"

    subscription: Subscription


WINDING_DOWN = "cancel"  # in `batches.waits_for`: the batch is cancelled, and its calls and elements have yet to end
