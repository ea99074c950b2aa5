"""Messages that wait in the database for their tenant's turn, so that they hold no place on the bus."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Select, func, literal_column, select

from hookline.adapters.database.bulk import Bulk, Given, delete_all, insert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.worker.tables import parked

_INSERT = insert_all(parked)
_DELETE = delete_all(parked)
_AFTER_EVERY_ID = "~"
_LANE = "tenant", "topic", "priority"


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


class Cursor(NamedTuple):
    tenant: str
    topic: str
    priority: int
    id: str  # of the last row that was drawn back


async def draw(
    database: Database, cursors: Sequence[Cursor], partitions: frozenset[int], limit: int
) -> list[ParkedRow]:
    """Read up to `limit` rows after each cursor, oldest first.

    They stay until they are handled and deleted, so a process that dies loses none.
    """
    rows = await database.bulk(_drawing(partitions, limit), cursors)
    return sorted((ParkedRow(*row) for row in rows), key=attrgetter("id"))


@lru_cache(maxsize=128)
def _drawing(partitions: frozenset[int], limit: int) -> Bulk:
    """SQLite has no lateral join, so a subquery finds the id at which each cursor's rows end."""

    def follows(given: Given, table: Any) -> Any:
        # `+ 0` keeps the planner off the index by partition, which does not have the rows in order.
        is_owned = (table.c.partition + 0).in_([literal_column(str(number)) for number in sorted(partitions)])
        return (table.c.id > given.c.id) & is_owned

    def build(given: Given) -> Select[Any]:
        ahead = parked.alias("ahead")
        later = select(ahead.c.id).where(given.matches(ahead, *_LANE), follows(given, ahead))
        last = later.order_by(ahead.c.id).offset(limit - 1).limit(1)
        end = func.coalesce(last.correlate(given.rows).scalar_subquery(), _AFTER_EVERY_ID)
        is_drawn = given.finds(parked, *_LANE) & follows(given, parked) & (parked.c.id <= end)
        return select(parked).join_from(given.rows, parked, is_drawn)

    return Bulk(list(parked.primary_key), build)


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
