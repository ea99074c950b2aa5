"""Group commit's twin for reads: look-ups that arrive during one query form the next."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from itertools import islice
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MOST_KEYS = 500


class Coalescer(Generic[K, V]):
    """Every answer comes from a query that began after its question was asked."""

    def __init__(self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]]) -> None:
        self._fetch = fetch
        self._asked: dict[K, list[asyncio.Future[V | None]]] = {}
        self._reader: asyncio.Task[None] | None = None

    def get(self, key: K) -> asyncio.Future[V | None]:
        answer: asyncio.Future[V | None] = asyncio.get_running_loop().create_future()
        self._asked.setdefault(key, []).append(answer)
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._answer_all())
        return answer

    async def _answer_all(self) -> None:
        while self._asked:
            asked = {key: self._asked.pop(key) for key in list(islice(self._asked, MOST_KEYS))}
            found: Mapping[K, V] = {}
            failure = None
            try:
                found = await self._fetch(list(asked))
            except Exception as error:
                failure = error
            for key, answers in asked.items():
                for answer in answers:
                    if answer.done():
                        continue
                    if failure:
                        answer.set_exception(failure)
                    else:
                        answer.set_result(found.get(key))
