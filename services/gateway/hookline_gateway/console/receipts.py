"""What a form has done, kept for a day, so that sending it again does nothing twice.

The browser gives a form's content an Idempotency-Key, and sends the same one until it gets an answer. The API gets that
key too, which covers a repeat that comes while the first is still in hand.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from hookline.model.errors import UnavailableError
from hookline.model.values import Json, dump_json, load_json
from hookline_gateway.api.protocol.notes import Note


class Receipt(NamedTuple):
    note: Note | None  # None for a form without a key

    async def read(self) -> Json:
        kept = await self.note.read() if self.note else None
        return load_json(kept) if kept else None

    async def keep(self, outcome: Json) -> None:
        if self.note:
            with suppress(UnavailableError):  # the work is done, and that is what the person must hear
                await self.note.write_once(dump_json(outcome))

    async def once(self, work: Callable[[], Awaitable[Json]]) -> Json:
        if (outcome := await self.read()) is None:
            await self.keep(outcome := await work())
        return outcome
