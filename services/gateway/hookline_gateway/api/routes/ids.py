from typing_extensions import TypedDict

from hookline.model.ids import is_start_of_id
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.protocol.exchange import Limit, ListReply, Page, Reply, Router
from hookline_gateway.queries.ids import Collection, ids_starting_with

router = Router(tags=["batches"])


class FoundId(TypedDict):
    collection: Collection
    id: str


@router.get("/ids/{prefix}")
async def find_ids(caller: Admin, prefix: str, limit: Limit = 10) -> Reply[Page[FoundId]]:
    """Batches, events, runs, processes and mail whose ids start with these digits, 8 or more: `limit` of each kind."""
    database = caller.runtime.database
    found = await ids_starting_with(database, caller.tenant, prefix, limit) if is_start_of_id(prefix) else []
    return ListReply([FoundId(collection=collection, id=whole) for collection, whole in found], None)
