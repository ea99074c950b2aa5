"""Tells whether a commit happened when the connection broke before its answer. Each transaction writes a receipt row.

Its transaction id would not do: PostgreSQL gives the id out again if it crashed before anything of it reached the disk.
"""

from sqlalchemy import ClauseElement

from hookline.adapters.database.bulk import Bulk, Given, delete_all, insert_all
from hookline.adapters.database.database import Database
from hookline.core.journal.tables import receipts
from hookline.core.journal.writes import Group


def _insert_or_read(given: Given) -> ClauseElement:
    as_it_is = {"committed": receipts.c.committed}
    return given.insert_into(receipts).on_conflict_do_update(index_elements=["id"], set_=as_it_is).returning(receipts)


_INSERT = insert_all(receipts)
_DELETE = delete_all(receipts)
_INSERT_OR_READ = Bulk(list(receipts.c), _insert_or_read)


class Receipts:
    """The receipts of one journal. Each commit deletes that of the one before."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._spent: list[tuple[str]] = []

    def write(self, group: Group, receipt: str) -> None:
        group.write_at_end(_INSERT, [(receipt, True)])
        group.write_at_end(_DELETE, self._spent)

    def note_committed(self, receipt: str) -> None:
        self._spent = [(receipt,)]

    async def is_committed(self, receipt: str) -> bool:
        """Asks with an insert, which waits for a transaction that is still open. A plain read would miss its row.

        A row that says no stays until retention deletes it, so that a statement which arrives late fails on it.
        """
        async with self._database.transaction() as connection:
            [[_, committed]] = await connection.bulk(_INSERT_OR_READ, [(receipt, False)])
        return bool(committed)
