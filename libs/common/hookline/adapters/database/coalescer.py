"""Groups look-ups by key: all that arrive during one query are answered together by the next."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from itertools import islice
from typing import Generic, TypeVar

from hookline.adapters.database.places import Reserve, reserved
from hookline.model.errors import UnavailableError
from hookline.sharing.serving import for_everyone

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MOST_KEYS = 500


class Coalescer(Generic[K, V]):
    """No result is stale: each comes from a query that began after `get` was called."""

    def __init__(self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]]) -> None:
        self._fetch = fetch
        self._asked: dict[K, list[asyncio.Future[V | None]]] = {}
        self._reader: asyncio.Task[None] | None = None

    def get(self, key: K) -> asyncio.Future[V | None]:
        answer: asyncio.Future[V | None] = asyncio.get_running_loop().create_future()
        self._asked.setdefault(key, []).append(answer)
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._answer_all(), context=for_everyone())
        return answer

    async def _answer_all(self) -> None:
        while self._asked:
            await self._answer([(key, self._asked.pop(key)) for key in list(islice(self._asked, MOST_KEYS))])

    async def _answer(self, asked: list[tuple[K, list[asyncio.Future[V | None]]]]) -> None:
        """If the query fails, it is run again for each half of the keys, so that a bad key fails only its callers."""
        try:
            with reserved(Reserve.GROUPED):
                found = await self._fetch([key for key, _ in asked])
        except Exception as error:
            if len(asked) > 1 and not isinstance(error, UnavailableError):
                await self._answer(asked[: len(asked) // 2])
                await self._answer(asked[len(asked) // 2 :])
                return
            for answer in (answer for _, answers in asked for answer in answers if not answer.done()):
                answer.set_exception(error)
        else:
            for key, answers in asked:
                for answer in answers:
                    if not answer.done():
                        answer.set_result(found.get(key))
