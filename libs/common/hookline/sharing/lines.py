"""A queue with a line for each tenant, from which work is taken in groups."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
Shares = dict[str | None, list[T]]  # by tenant; None is Hookline itself


class Lines(Generic[T]):
    """`weigh` says what part of a full group an item is. Each tenant's items keep their order."""

    def __init__(self, weigh: Callable[[T], float]) -> None:
        self._weigh = weigh
        self._circle = OrderedDict[str | None, deque[T]]()
        self._held: dict[str | None, deque[T]] = {}

    def __bool__(self) -> bool:
        """Whether there is anything to take."""
        return bool(self._circle)

    def add(self, tenant: str | None, item: T) -> None:
        self._line_of(tenant).append(item)

    def put_back(self, tenant: str | None, items: Sequence[T]) -> None:
        if items:
            self._line_of(tenant).extendleft(reversed(items))

    def take(self) -> Shares[T]:
        """One group, in which the tenants have equal shares. The next goes on with those that this had no room for."""
        group: Shares[T] = {}
        room = 1.0
        share = room / max(len(self._circle), 1)
        while self._circle and room > 0:
            tenant, line = self._circle.popitem(last=False)
            taken, room_after = group.setdefault(tenant, []), max(room - share, 0)
            while line and room > room_after:
                taken.append(item := line.popleft())
                room -= self._weigh(item)
            if line:
                self._circle[tenant] = line
        return group

    def hold(self, tenant: str | None) -> None:
        """Pass over the tenant's line until it is released."""
        self._held[tenant] = self._circle.pop(tenant, deque())

    def release(self, tenant: str | None) -> None:
        if line := self._held.pop(tenant):
            self._circle[tenant] = line

    def drain(self) -> list[T]:
        """Take everything, from the held lines too."""
        items = [item for lines in (self._circle, self._held) for line in lines.values() for item in line]
        self._circle.clear()
        self._held = {tenant: deque() for tenant in self._held}
        return items

    def _line_of(self, tenant: str | None) -> deque[T]:
        if tenant in self._held:
            return self._held[tenant]
        if tenant not in self._circle:
            self._circle[tenant] = deque()
        return self._circle[tenant]


def joined(shares: Shares[T]) -> list[T]:
    return [item for share in shares.values() for item in share]


def halves(items: Iterable[T]) -> tuple[list[T], list[T]]:
    whole = list(items)
    return whole[: len(whole) // 2], whole[len(whole) // 2 :]
