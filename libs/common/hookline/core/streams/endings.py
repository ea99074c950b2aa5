"""Finds batches by when they ended, without an index that every batch would have to pay for.

Most end once, and soon after they are created, so their id says where to look. The other endings get a row in
`endings`: those that come late, failures (which a retry wipes from the batch's row), and those after a retry.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, select

from hookline.adapters.database.bulk import upsert_all
from hookline.adapters.database.lookups import Among
from hookline.adapters.database.scoping import owned_by
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.streams.tables import batches, endings
from hookline.engine.state import State
from hookline.model.entries import Status
from hookline.model.ids import first_id_at
from hookline.model.times import DAY_MS

SOON_MS = 300_000
CLOCK_SKEW_MS = 10_000
KEEP_ENDINGS_MS = 31 * DAY_MS

_PUT = upsert_all(endings)


@dataclass(slots=True)
class NoteEnding(Write):
    turn = Turn.UNGUARDED
    needs_answers = False

    tenant: str
    at: int
    batch: str
    status: Status

    @classmethod
    def if_unusual(cls, tenant: str, batch: str, ended: State) -> list[Self]:
        assert ended.finished_at is not None
        is_unusual = ended.status is Status.ERROR or ended.round > 1 or ended.finished_at - ended.origin.at > SOON_MS
        return [cls(tenant, ended.finished_at, batch, ended.status)] if is_unusual else []

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        group.write_at_end(_PUT, [(write.tenant, write.at, write.batch, write.status.value) for write in writes])
        return ()


class EndingFilter(NamedTuple):
    """Batches that ended in a period, whatever has become of them since. Both times are inclusive."""

    since_ms: int | None = None
    until_ms: int | None = None
    status: str | None = None
    is_noted: bool = False  # which of its two parts it is

    def parts(self) -> list["EndingFilter"]:
        """No batch is in both."""
        return [self._replace(is_noted=is_noted) for is_noted in (False, True)]

    def conditions(self, of: ColumnElement[str] | None = None) -> list[ColumnElement[bool]]:
        noted = owned_by(of, select(endings.c.batch), endings)
        if self.is_noted:
            return [Among(batches.c.id, noted.where(*self._fits(endings.c.at, endings.c.status)))]
        is_noted = noted.where(endings.c.at == batches.c.finished_at, endings.c.batch == batches.c.id).exists()
        found = [*self._fits(batches.c.finished_at, batches.c.status), ~is_noted]
        if self.since_ms is not None:
            found.append(batches.c.id >= first_id_at(self.since_ms - SOON_MS))
        if self.until_ms is not None:
            found.append(batches.c.id < first_id_at(self.until_ms + CLOCK_SKEW_MS))
        return found

    def _fits(self, at: ColumnElement[int], status: ColumnElement[str]) -> list[ColumnElement[bool]]:
        found = [at >= (self.since_ms or 0)]
        if self.until_ms is not None:
            found.append(at <= self.until_ms)
        return [*found, status == self.status] if self.status else found
