"""How a batch ended, for the program that sent its event."""

from typing_extensions import TypedDict

from hookline.core.streams.batches import load_batch
from hookline.engine.state import State
from hookline.model.entries import ENDED, Status
from hookline.model.values import Json
from hookline_gateway.api.callers.access import Caller, Publisher
from hookline_gateway.api.callers.keyring import NotPublishedError
from hookline_gateway.api.protocol.exchange import Reply, Router, reply
from hookline_gateway.api.protocol.holding import HoldSeconds, hold_while

router = Router(tags=["batches"])


class OutcomeView(TypedDict):
    id: str
    status: Status
    output: Json


@router.get("/batches/{batch}/outcome")
async def get_outcome(caller: Publisher, batch: str, wait: HoldSeconds = 0) -> Reply[OutcomeView]:
    """`wait` holds until the batch has ended. A `publish` key needs a job with `publish_output: true`."""
    runtime = caller.runtime

    async def is_unended() -> bool:
        return await caller.gateway.statuses.get((caller.tenant, batch)) not in (None, *ENDED)

    async def outcome() -> OutcomeView:
        with runtime.memory.holding(caller.tenant):  # so that a held request keeps no log in memory
            state = (await load_batch(runtime.streams, caller.tenant, batch)).state
        if caller.scope == "publish" and not await _is_published(caller, state):
            raise NotPublishedError(state.batch.job)
        return {"id": batch, "status": state.status, "output": state.output}

    if (found := await outcome())["status"] in ENDED or not wait:
        return reply(found)
    await hold_while(is_unended, wait, caller.visit, runtime.clock)
    return reply(await outcome())


async def _is_published(caller: Caller, state: State) -> bool:
    """Both the batch's version and the newest must allow it. So switching it on shows no earlier output."""
    catalog, name = await caller.catalog(), state.batch.job
    if (newest := catalog.jobs.get(name)) is None or not newest.job.publish_output:
        return False
    return (await caller.runtime.catalogs.job(catalog, name, state.job_version)).publish_output
