"""Counts in the commit that does what is counted, so a crash or a repeated message cannot make a count wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from hookline.adapters.database.bulk import insert_all
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.totals.tables import tallies
from hookline.engine.counts import Counts
from hookline.model.entries import FromBundle
from hookline.model.values import dump_json, load_json

_INSERT = insert_all(tallies)


class Ending(NamedTuple):
    """How many batches of one job ended, and how many of those in error."""

    job: str
    bundle: str | None
    bundle_version: int | None
    ended: int
    errors: int

    @classmethod
    @lru_cache(maxsize=1_024)
    def one(cls, job: str, bundle: FromBundle | None, errors: int) -> Self:
        return cls(job, bundle.name if bundle else None, bundle.version if bundle else None, 1, errors)


def endings_in(stored: str | None) -> list[Ending]:
    return [Ending(*each) for each in load_json(stored or "[]")]


@dataclass(slots=True)
class Count(Write):
    turn = Turn.UNGUARDED
    needs_answers = False

    tenant: str
    at: int
    counts: Counts
    ending: Ending | None = None

    def size(self) -> int:
        return 0

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        by_second: defaultdict[tuple[str, int], list[Count]] = defaultdict(list)
        for write in writes:
            by_second[write.tenant, write.at - write.at % 1_000].append(write)
        rows = [
            (tenant, group.new_id(), at, *map(sum, zip(*[each.counts for each in own], strict=True)), _endings(own))
            for (tenant, at), own in by_second.items()
        ]
        group.write_at_end(_INSERT, rows)
        return ()


def _endings(writes: list[Count]) -> str | None:
    alike = Counter([write.ending for write in writes if write.ending])
    endings = [one._replace(ended=count, errors=count * one.errors) for one, count in alike.items()]
    return dump_json(endings) if endings else None
