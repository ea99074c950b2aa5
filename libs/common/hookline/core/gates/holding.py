"""With `concurrency.on_error: hold`, a failed batch keeps its place until it is retried or released."""

from msgspec.structs import replace
from sqlalchemy import select, true

from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.tables import gate_members as members
from hookline.core.streams.stream import Stream
from hookline.core.streams.tables import batches
from hookline.engine.state import State
from hookline.model.entries import Ended, Released, Status
from hookline.model.errors import StateError

PLACES_LOOKED_AT = 100
HOLDERS_NAMED = 3


def hold_if_failed(stream: Stream, catalog: Catalog) -> None:
    """Call it before the batch's end is committed. The job's newest version decides, as it does for the limit."""
    last = stream.last_uncommitted
    if stream.state.slot and isinstance(last, Ended) and last.status is Status.ERROR:
        newest = catalog.jobs.get(stream.state.batch.job)
        if newest and newest.job.concurrency and newest.job.concurrency.on_error == "hold":
            stream.amend_end(replace(last, holds=True))


def release(stream: Stream, actor: str) -> None:
    if not stream.state.is_holding:
        raise StateError(f"only a failed batch that holds its place can be released; this one {_why_not(stream.state)}")
    stream.record(Released(stream.now_ms(), actor))


def _why_not(state: State) -> str:
    return "holds none" if state.status is Status.ERROR else f"is {state.status}"


async def holders_ahead(database: Database, tenant: str, state: State) -> list[str]:
    """Some of the failed batches that hold the places which this queued one waits for."""
    if not state.gates or state.gates[0].kind != "concurrency":
        return []
    taken = select(members.c.batch).where(members.c.gate == state.gates[0].id, members.c.admitted == true())
    oldest = taken.order_by(members.c.place).limit(PLACES_LOOKED_AT)
    query = select(batches.c.id).where(batches.c.id.in_(oldest), batches.c.status + "" == Status.ERROR.value)
    return sorted(batch for (batch,) in await database.run(query, tenant))[:HOLDERS_NAMED]
