"""Counts in the commit that does what is counted, so a crash or a repeated message cannot make a count wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hookline.adapters.database.bulk import insert_all
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.totals.tables import tallies
from hookline.engine.counts import Counts

_INSERT = insert_all(tallies)


@dataclass(slots=True)
class Count(Write):
    turn = Turn.UNGUARDED

    tenant: str
    at: int
    counts: Counts

    def size(self) -> int:
        return 0

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        by_second = defaultdict[tuple[str, int], list[Counts]](list)
        for write in writes:
            by_second[write.tenant, write.at - write.at % 1_000].append(write.counts)
        rows = [
            (tenant, group.new_id(), at, *map(sum, zip(*counts, strict=True)))
            for (tenant, at), counts in by_second.items()
        ]
        group.write_at_end(_INSERT, rows)
        return ()
