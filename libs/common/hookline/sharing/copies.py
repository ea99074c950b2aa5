"""Values that several pieces of work need at once: each is made once, and counted once."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Generic, TypeVar

from hookline.sharing.memory import Holding, SharedHolding, current_holding
from hookline.sharing.resting import rest_observer

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class SharedCopies(Generic[K, V]):
    """A value stays while any work that got it runs, and then for `keep_s` unless its room is needed."""

    def __init__(self, keep_s: float = 0) -> None:
        self._keep_s = keep_s
        self._copies: dict[K, _Copy[V]] = {}

    async def get(self, key: K, make: Callable[[], Awaitable[V]]) -> V:
        if (user := current_holding.get()) is None or user.has_ended:
            return await make()
        if (copy := self._copies.get(key)) is None or copy.has_failed:
            copy = self._copies[key] = _Copy(user, make, self._keep_s, partial(self._forget, key))
        copy.gain_user(user)
        return copy.value.result() if copy.value.done() else await asyncio.shield(copy.value)

    def _forget(self, key: K, copy: "_Copy[V]") -> None:
        if self._copies.get(key) is copy:
            del self._copies[key]


class _Copy(SharedHolding, Generic[V]):
    def __init__(
        self, first: Holding, make: Callable[[], Awaitable[V]], keep_s: float, forget: Callable[["_Copy[V]"], None]
    ) -> None:
        super().__init__(first.memory, first.tenant, first.patience_s)
        self._keep_s = keep_s
        self._forget = forget
        self._expiry: asyncio.TimerHandle | None = None
        self.value = asyncio.create_task(self._make(make))

    @property
    def has_failed(self) -> bool:
        return self.value.done() and (self.value.cancelled() or self.value.exception() is not None)

    def gain_user(self, user: Holding) -> None:
        if user not in self.awaited_by:
            self._stop_expiry()
            user.shared += (self,)
            self.is_awaited_by(user)

    def lose_user(self, user: Holding) -> None:
        del self.awaited_by[user]
        if self.awaited_by:
            return
        if not self._keep_s or not self.value.done() or self.has_failed or self.memory.is_short:
            self.end()
            return
        self._expiry = asyncio.get_running_loop().call_later(self._keep_s, self.end)
        if self.counted:
            self.memory.spare[self] = None

    def end(self) -> None:
        self._stop_expiry()
        self._forget(self)
        self.value.cancel()
        del self.value  # the task's context refers to this copy, and a cycle would keep the value until a collection
        super().end()

    async def _make(self, make: Callable[[], Awaitable[V]]) -> V:
        current_holding.set(self)
        rest_observer.set(None)  # it works for all its users, and not only for the first
        return await make()

    def _stop_expiry(self) -> None:
        self.memory.spare.pop(self, None)
        if self._expiry:
            self._expiry.cancel()
            self._expiry = None
