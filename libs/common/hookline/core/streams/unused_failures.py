"""Marks the `hookline.batch.failed` events that started nothing, so that a list can skip them without reading them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hookline.adapters.database.bulk import upsert_all
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.streams.tables import unused_failures

_PUT = upsert_all(unused_failures)


@dataclass(slots=True)
class NoteUnusedFailure(Write):
    turn = Turn.UNGUARDED
    needs_answers = False

    tenant: str
    event: str
    at: int

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        group.write_at_end(_PUT, [(write.tenant, write.event, write.at) for write in writes])
        return ()
