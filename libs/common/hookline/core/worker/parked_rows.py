"""Messages that wait in the database for their tenant's turn, so that they hold no place on the bus."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import select

from hookline.adapters.database.bulk import delete_all, insert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.worker.tables import parked

_INSERT = insert_all(parked)
_DELETE = delete_all(parked)


class ParkedRow(NamedTuple):
    tenant: str
    topic: str
    priority: int
    id: str  # sorts by the time it was parked
    partition: int
    body: str


async def park(database: Database, rows: Sequence[ParkedRow]) -> None:
    async with database.transaction() as connection:
        await connection.bulk(_INSERT, rows)


async def draw(
    database: Database, tenant: str, topic: str, priority: int, partitions: Collection[int], after: str, limit: int
) -> list[ParkedRow]:
    """Read parked rows, oldest first.

    They stay until they are handled and deleted, so a process that dies loses none.
    """
    own = parked.c.topic == topic, parked.c.priority == priority
    query = select(parked).where(*own, parked.c.id > after, parked.c.partition.in_(sorted(partitions)))
    return [ParkedRow(*row) for row in await database.run(query.order_by(parked.c.id).limit(limit), tenant)]


async def delete_done(database: Database, keys: Sequence[tuple[str, str, int, str]]) -> None:
    async with database.transaction() as connection:
        await connection.bulk(_DELETE, keys)


async def backlogs(database: Database, topic: str, partitions: Collection[int]) -> list[tuple[str, int]]:
    """Each tenant and priority that has rows."""
    own = parked.c.topic == topic, parked.c.partition.in_(sorted(partitions))
    return [
        (row.tenant, row.priority)
        for row in await database.run(select(parked.c.tenant, parked.c.priority).where(*own).distinct(), ALL_TENANTS)
    ]
