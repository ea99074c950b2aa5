"""Takes the snapshot of a loop's or a run's items, and makes the event that one item stands for."""

from msgspec.structs import replace

from hookline.core.journal.journal import Journal
from hookline.core.loops.items import Items, PutChunk, Snapshot
from hookline.engine.loops import Loop
from hookline.language.templates import is_record
from hookline.model.events import Event, RecordChange
from hookline.model.limits import Limits
from hookline.model.values import Json

CHUNKS_AT_ONCE = 32


class SnapshotWriter:
    """Commits the items a few chunks at a time. The caller commits the remaining `chunks` with the loop or run."""

    def __init__(
        self, items: Items, journal: Journal, limits: Limits, owner: Loop | Snapshot, noun: str, total: int = 0
    ) -> None:
        self.total = total
        self.chunks: list[PutChunk] = []
        self._items = items
        self._journal = journal
        self._limits = limits
        self._owner = owner
        self._noun = noun

    async def add(self, items: list[Json], secret: bool) -> None:
        if self.total + len(items) > self._limits.max_elements:
            raise self._limits.exceeded("max_elements", f"the number of {self._noun}")
        async for chunk in self._items.to_chunks(self._owner, items, secret, start=self.total):
            self.chunks.append(chunk)
            if len(self.chunks) == CHUNKS_AT_ONCE:
                await self._journal.commit(self.chunks)
                self.chunks = []
        self.total += len(items)


def about_item(event: Event, shown: Json, sealed: str | None) -> Event:
    """The event as the job sees it for one item. A record becomes the event's record, as in a record event."""
    if is_record(shown) and isinstance(shown["data"], dict):
        return replace(event, data=None, sealed=None, change=RecordChange((), shown))
    return replace(event, data=shown, sealed=sealed)
