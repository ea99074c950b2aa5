"""Lists a batch's loops, and a loop's elements."""

from sqlalchemy import func, select, tuple_

from hookline.adapters.database.database import Database
from hookline.core.loops.rows import select_loops
from hookline.core.loops.tables import loops
from hookline.core.streams.tables import elements
from hookline.engine.loops import Loop
from hookline.model.entries import Status


async def find_loops(
    database: Database, tenant: str, batch: str, action: str | None, first: str, limit: int
) -> list[Loop]:
    """Shorter ids first, so that the loop of element 2 comes before that of element 10."""
    order = func.length(loops.c.id), loops.c.id
    query = select_loops().where(loops.c.batch == batch)
    query = query.where(tuple_(*order) >= (len(first), first))
    if action is not None:
        query = query.where(loops.c.action == action)
    return [Loop(*row) for row in await database.run(query.order_by(*order).limit(limit), tenant)]


async def find_elements(database: Database, loop: Loop, status: Status, first: int, limit: int) -> list[int]:
    """The indexes of elements that have a stream."""
    rows = await database.run(
        select(elements.c.position)
        .where(elements.c.loop == loop.id, elements.c.status == status.value, elements.c.position >= first)
        .order_by(elements.c.position)
        .limit(limit),
        loop.tenant,
    )
    return [position for (position,) in rows]
