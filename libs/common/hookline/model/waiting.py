"""What a waiting stream waits for. Every wait also has a time at which it is over."""

from typing import ClassVar

from msgspec import Struct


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
