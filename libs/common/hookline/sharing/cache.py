"""A cache that all tenants use, in which none can flush the others' entries."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Generic, TypeVar

from hookline.sharing.serving import served_tenant

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class FairCache(Generic[K, V]):
    """Holds `most_bytes`. To make room, the tenant that holds most, to within a factor of two, loses its oldest entry.

    An entry counts against the tenant that put it. A hit changes nothing, so it costs a dictionary's and needs no lock.
    """

    def __init__(self, most_bytes: int) -> None:
        self.held_bytes = 0
        self._most_bytes = most_bytes
        self._values: dict[K, V] = {}
        self.get = self._values.get
        self._owners: dict[K, Hashable] = {}
        self._sizes = defaultdict[Hashable, OrderedDict[K, int]](OrderedDict)
        self._totals: dict[Hashable, int] = {}
        self._by_rank = defaultdict[int, OrderedDict[Hashable, None]](OrderedDict)  # by their total's bit length
        self._changing = threading.Lock()

    def put(self, tenant: Hashable, key: K, value: V, size_bytes: int) -> None:
        """One that is larger than half of the cache counts as half, so that it need not be made anew for each use."""
        size_bytes = min(size_bytes, self._most_bytes // 2)
        with self._changing:
            self._remove(key)
            while self.held_bytes + size_bytes > self._most_bytes:
                largest = next(iter(self._by_rank[max(self._by_rank)]))
                self._remove(next(iter(self._sizes[largest])))
            self._values[key], self._owners[key], self._sizes[tenant][key] = value, tenant, size_bytes
            self._count(tenant, size_bytes)

    def remove(self, key: K) -> None:
        with self._changing:
            self._remove(key)

    def remove_all_of(self, tenant: Hashable) -> None:
        with self._changing:
            for key in list(self._sizes.get(tenant, ())):
                self._remove(key)

    def _remove(self, key: K) -> None:
        if key in self._owners:
            del self._values[key]
            tenant = self._owners.pop(key)
            self._count(tenant, -self._sizes[tenant].pop(key))

    def _count(self, tenant: Hashable, change: int) -> None:
        self.held_bytes += change
        if (total := self._totals.pop(tenant, None)) is not None:
            del self._by_rank[total.bit_length()][tenant]
            if not self._by_rank[total.bit_length()]:
                del self._by_rank[total.bit_length()]
        if self._sizes[tenant]:
            total = self._totals[tenant] = (total or 0) + change
            self._by_rank[total.bit_length()][tenant] = None
        else:
            del self._sizes[tenant]


def cached_by_text(
    most_bytes: int, size_of: Callable[[str], int]
) -> Callable[[Callable[[str], V]], Callable[[str], V]]:
    """For a function that parses or compiles a text. An entry counts against the served tenant."""

    def decorate(make: Callable[[str], V]) -> Callable[[str], V]:
        cache = FairCache[str, V](most_bytes)

        @wraps(make)
        def cached(text: str) -> V:
            if (value := cache.get(text)) is None:
                cache.put(served_tenant.get(), text, value := make(text), size_of(text))
            return value

        return cached

    return decorate
