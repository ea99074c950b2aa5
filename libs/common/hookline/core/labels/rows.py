"""Writes labels to their indexes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hookline.adapters.database.bulk import Bulk, Values
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.labels.tables import batch_labels, event_terms
from hookline.model.labels import Labels, label_key, term_key

ADD_BATCH_LABELS = Bulk(list(batch_labels.c), lambda given: given.insert_into(batch_labels).on_conflict_do_nothing())
_ADD_EVENT_TERMS = Bulk(list(event_terms.c), lambda given: given.insert_into(event_terms).on_conflict_do_nothing())


@dataclass(slots=True)
class LabelBatch(Write):
    """Makes these labels find the batch. Commit it with an entry of that batch."""

    turn = Turn.UNGUARDED
    needs_answers = False

    tenant: str
    batch: str
    labels: Labels

    def size(self) -> int:
        return 150 * len(self.labels)

    def rows(self) -> list[Values]:
        tenant, labels = self.tenant, self.labels.items()
        return [(tenant, self.batch, label_key(name, value), term_key(value)) for name, value in labels]

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        group.write_at_end(ADD_BATCH_LABELS, [row for write in writes for row in write.rows()])
        return ()


@dataclass(slots=True)
class LabelEvent(Write):
    """Makes a search for these values find the event."""

    turn = Turn.UNGUARDED
    needs_answers = False

    tenant: str
    event: str
    at: int
    values: Collection[str]

    def size(self) -> int:
        return 120 * len(self.values)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = [(w.tenant, term_key(value), w.at, w.event) for w in writes for value in w.values]
        group.write_at_end(_ADD_EVENT_TERMS, rows)
        return ()
