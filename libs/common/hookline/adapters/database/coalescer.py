"""Groups look-ups by key: all that arrive during one query are answered together by the next."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Generic, TypeVar

from hookline.adapters.database.database import LockedError, SlowStatementError, is_down
from hookline.adapters.database.places import Reserve, reserved
from hookline.sharing.lines import Lines, Shares, halves, joined
from hookline.sharing.serving import for_everyone, served_tenant

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
_Asked = tuple[K, list[asyncio.Future[V | None]]]

MOST_KEYS = 200


class Coalescer(Generic[K, V]):
    """No result is stale: each comes from a query that began after `get` was called.

    Tenants have equal shares of a query's keys. If it fails, it is run again in halves, so that a bad key fails only
    its callers. The shared reader goes only as far as finding the tenant, whose own connections do the rest.
    """

    def __init__(self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]]) -> None:
        self._fetch = fetch
        self._lines = Lines[K](lambda _: 1 / MOST_KEYS)
        self._answers: dict[K, list[asyncio.Future[V | None]]] = {}
        self._reader: asyncio.Task[None] | None = None
        self._readers_apart: dict[str | None, asyncio.Task[None]] = {}

    def get(self, key: K) -> asyncio.Future[V | None]:
        answer: asyncio.Future[V | None] = asyncio.get_running_loop().create_future()
        if key in self._answers:
            self._answers[key].append(answer)
        else:
            self._answers[key] = [answer]
            self._lines.add(served_tenant.get(), key)
            self._start_reader()
        return answer

    def _start_reader(self) -> None:
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._read_lines(), context=for_everyone())

    async def _read_lines(self) -> None:
        while group := self._lines.take():
            await self._read_shared(
                {tenant: [(key, self._answers.pop(key)) for key in keys] for tenant, keys in group.items()}
            )

    async def _read_shared(self, group: Shares[_Asked[K, V]]) -> None:
        try:
            with reserved(Reserve.GROUPED):
                await self._answer(joined(group))
        except Exception as error:
            if _fails_every_key(error):
                _fail(joined(group), error)
            elif len(group) > 1 and not isinstance(error, SlowStatementError):  # each half could take as long
                for half in halves(group.items()):
                    await self._read_shared(dict(half))
            else:
                for tenant, asked in group.items():
                    self._lines.hold(tenant)
                    self._readers_apart[tenant] = asyncio.create_task(self._read_apart(tenant, asked))

    async def _read_apart(self, tenant: str | None, asked: list[_Asked[K, V]]) -> None:
        served_tenant.set(tenant)
        parts = [asked]
        while parts:
            try:
                await self._answer(part := parts.pop())
            except Exception as error:
                if len(part) == 1 or _fails_every_key(error):
                    _fail(part, error)
                else:
                    parts += halves(part)
        del self._readers_apart[tenant]
        self._lines.release(tenant)
        self._start_reader()

    async def _answer(self, asked: list[_Asked[K, V]]) -> None:
        found = await self._fetch([key for key, _ in asked])
        for key, answers in asked:
            for answer in answers:
                if not answer.done():
                    answer.set_result(found.get(key))


def _fails_every_key(error: Exception) -> bool:
    return is_down(error) or isinstance(error, LockedError)  # a read waits only for a lock on its whole table


def _fail(asked: list[_Asked[K, V]], error: Exception) -> None:
    for answer in (answer for _, answers in asked for answer in answers if not answer.done()):
        answer.set_exception(error)
