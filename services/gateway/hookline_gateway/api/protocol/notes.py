"""What one gateway notes of a request, for any gateway to read within a day."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.journal.journal import Journal
from hookline.core.journal.once import ReplyGiven
from hookline.core.journal.writes import ConflictError


class ReplyRevised(ReplyGiven):
    """Takes the place of an older row with its key."""

    window_ms = 0


class Note(NamedTuple):
    database: Database
    journal: Journal
    clock: Clock
    tenant: str
    key: str

    def part(self, name: str) -> "Note":
        return self._replace(key=f"{self.key}/{name}")

    async def read(self) -> str | None:
        since = self.clock.now_ms() - ReplyGiven.window_ms
        return await ReplyGiven.find(self.database, self.tenant, self.key, since)

    async def write_once(self, body: str) -> bool:
        """Returns whether it was the first."""
        with suppress(ConflictError):
            await self.journal.commit([ReplyGiven(self.tenant, self.key, self.clock.now_ms(), body)])
            return True
        return False

    async def write_over(self, body: str) -> None:
        with suppress(ConflictError):  # the clock has gone back
            await self.journal.commit([ReplyRevised(self.tenant, self.key, self.clock.now_ms(), body)])


NoteOf = Callable[[str, str], Note]  # by tenant and key
