"""The rows of `event_keys` and `subscriptions`."""

from collections.abc import Iterator
from typing import NamedTuple

from hookline.core.subscriptions.keys import first_place_at
from hookline.model.messages import MEDIUM, CancelDue, Wake, WakesDue
from hookline.model.waiting import Subscription


class EventKey(NamedTuple):
    tenant: str
    key: str
    place: str
    event: str
    at: int
    spellings: str
    woken_to: str | None = None

    @property
    def message(self) -> WakesDue:
        return WakesDue(self.tenant, self.key, self.place)


class Subscriber(NamedTuple):
    tenant: str
    key: str
    stream: str
    rule: int
    first_place: str
    spellings: str
    passed: str
    priority: int
    look_at: int | None = None

    @property
    def identity(self) -> tuple[str, str, str, int]:
        return self.tenant, self.key, self.stream, self.rule

    @property
    def message(self) -> Wake | CancelDue:
        return CancelDue(self.tenant, self.stream) if self.rule else Wake(self.tenant, self.stream, self.priority)


def subscribers(tenant: str, stream: str, wanted: Subscription, priority: int = MEDIUM) -> Iterator[Subscriber]:
    """A row for each of the subscription's types."""
    first_place, passed = first_place_at(wanted.since), " ".join(wanted.passed)
    for key in wanted.keys:
        yield Subscriber(
            tenant, key, stream, wanted.rule, first_place, wanted.spellings, passed, priority, wanted.until
        )
