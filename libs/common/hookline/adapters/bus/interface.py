"""The interface of a bus. The Kafka bus and the embedded bus pass the same tests of it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from hookline.adapters.bus.bookmarks import Bookmarks
from hookline.model.topics import Topic


class Outgoing(NamedTuple):
    topic: Topic
    value: bytes
    key: str | None = None  # messages of one key are received in the order they were published
    partition: int | None = None  # for a message without a key that a certain consumer is to get


class OutletMessage(NamedTuple):
    """A CloudEvent for a topic that others read."""

    attributes: dict[str, str]
    data: str  # JSON
    key: str | None = None


class Delivery(NamedTuple):
    partition: int
    offset: int
    value: bytes
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    written_at: int | None = None  # Kafka's timestamp


class Upstream(NamedTuple):
    """A Kafka topic that others write. Each tenant reads all of it, in a consumer group of its own."""

    name: str
    tenant: str
    cluster: str = ""  # empty for Hookline's own


class Progress(NamedTuple):
    """Of a topic's group in one partition, as offsets."""

    done: int  # every message before this one has been marked done
    end: int  # the next message gets this one


class Consumer(Protocol):
    """One member of a topic's group. What it has not marked done comes again, to it or to another member."""

    @property
    def ready(self) -> bool:
        """Whether it has joined its group."""

    @property
    def partitions(self) -> frozenset[int]:
        """The partitions that are assigned to it; none during a rebalance."""

    @property
    def partition_count(self) -> int:
        """How many partitions the whole topic has. Valid only while some are assigned to it."""

    async def receive(self, limit: int) -> list[Delivery]:
        """Up to `limit` messages, as soon as there is one; none after about a second. Safe to cancel."""

    def done(self, delivery: Delivery) -> None:
        """Never blocks, and takes deliveries in any order, also those of a partition since lost."""


class Bus(Protocol):
    @property
    def reads_upstream(self) -> bool:
        """Whether `consume` takes an Upstream."""

    def is_own_topic(self, name: str) -> bool:
        """Whether this is the name in Kafka of one of Hookline's topics."""

    async def publish(self, messages: Sequence[Outgoing]) -> None:
        """Return once all are durable, or raise UnavailableError within 8 s; some may have gone even then."""

    async def send_to_outlet(self, topic: str, messages: Sequence[OutletMessage]) -> None:
        """As `publish`. What goes wrong with one topic delays no other."""

    def consume(
        self, topic: Topic | Upstream, bookmarks: Bookmarks | None = None
    ) -> AbstractAsyncContextManager[Consumer]:
        """Join the topic's group. On leaving, the messages that were marked done are committed.

        Kafka keeps `bookmarks` in step with its offsets. The embedded bus, whose database has no replica, leaves them.
        """

    async def progress(self, topics: Sequence[Topic]) -> dict[tuple[Topic, int], Progress]:
        """By topic and partition."""

    async def offsets(self, upstream: Upstream, bookmarks: Mapping[int, int]) -> dict[int, int]:
        """Where the tenant goes on reading, by partition.

        That is its bookmark if Kafka has forgotten the offset, or is ahead after a restore; but not if someone else
        has set the offset.
        """

    async def go_on_from(self, upstream: Upstream, offsets: Mapping[int, int]) -> bool:
        """Sets those, while nobody reads it for the tenant. False if there are no such partitions here."""

    def lag(self) -> dict[str, int]:
        """How many messages this process has yet to mark done, by topic. All Upstream topics count as `upstream`."""

    async def is_reachable(self) -> bool:
        """Whether a publish would work now. Answers within 3 s."""

    def trouble(self) -> str | None:
        """Why it is not reachable, if that is known, in words that anyone may be shown."""

    def other_clusters(self) -> dict[str, bool]:
        """The clusters that an Upstream may name, each with whether this process's readers of it are cut off."""
