"""Keeps the keys of an index in step with the records, in the transaction that writes those."""

from collections.abc import Sequence

from hookline.adapters.database.bulk import Bulk, Values, delete_all
from hookline.adapters.database.database import Connection
from hookline.features.records.store.indexes.keys import Layout, layouts_of, tails_of
from hookline.features.records.store.indexes.states import Status, kept_indexes
from hookline.features.records.tables import record_sort_keys
from hookline.model.records import Entity, Record

ADD_KEYS = Bulk(list(record_sort_keys.c), lambda given: given.insert_into(record_sort_keys).on_conflict_do_nothing())
DELETE_KEYS = delete_all(record_sort_keys)


class KeyChange:
    """A record's keys before and after a write. They are made ahead, to keep that work out of the shared commit."""

    __slots__ = ("_after", "_before", "_tails", "entity", "id", "tenant")

    def __init__(self, tenant: str, entity: Entity, before: Record | None, after: Record | None) -> None:
        record = after or before
        assert record
        self.tenant, self.entity, self.id = tenant, record.entity, record.id
        self._before, self._after = before, after
        self._tails = {layout: self._make(layout) for layout in layouts_of(entity)}

    def size(self) -> int:
        return sum(150 + len(tail) for before, after in self._tails.values() for tail in before + after)

    def tails(self, layout: Layout) -> tuple[list[str], list[str]]:
        return self._tails.get(layout) or self._make(layout)

    def _make(self, layout: Layout) -> tuple[list[str], list[str]]:
        before, after = (tails_of(layout, record) if record else [] for record in (self._before, self._after))
        return before, after


async def move_keys(connection: Connection, changes: Sequence[KeyChange]) -> None:
    """Call it once the records are locked or inserted, which is how a build knows to wait for this transaction.

    The indexes are read here, and not taken from the entity, because the writer's catalog may be a moment old.
    """
    indexes = await kept_indexes(connection, {(change.tenant, change.entity) for change in changes})
    deleted: list[Values] = []
    added: list[Values] = []
    for change in changes:
        for state in indexes.get((change.tenant, change.entity), ()):
            index = state.as_index
            old, new = map(index.keys, change.tails(index.layout))
            deleted += [(change.tenant, key) for key in old - new]
            # A build passes over a record that has just changed, so even the keys that stay are written.
            added += [(change.tenant, key, change.id) for key in (new - old if state.status == Status.READY else new)]
    await connection.bulk(DELETE_KEYS, deleted)
    await connection.bulk(ADD_KEYS, added)
