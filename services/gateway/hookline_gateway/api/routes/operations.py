from fastapi import Request

from hookline.features.before_jobs.decision import new_process
from hookline.model.definition import Definition
from hookline.model.events import Event
from hookline.model.kinds import OPERATION
from hookline.model.process import ProcessView
from hookline.model.values import Json
from hookline_gateway.api.callers.access import Publisher
from hookline_gateway.api.protocol.exchange import Reply, Router, read_as, reply, takes
from hookline_gateway.api.protocol.idempotency import Prepared, commit_once
from hookline_gateway.api.protocol.observing import trace_for
from hookline_gateway.api.writes.before_jobs import await_decision, begin_decision

router = Router(prefix="/operations", tags=["processes"])


class Asked(Definition):
    data: Json = None


@router.post("/{name}", openapi_extra=takes(Asked), responses={202: {"description": "Deferred"}})
async def ask_operation(caller: Publisher, name: str, request: Request) -> Reply[ProcessView]:
    """Runs the operation's before jobs, and answers with the process."""
    runtime, data, trace = caller.runtime, (await read_as(Asked, request)).data, trace_for(request, caller.tenant)

    async def prepare() -> Prepared[str]:
        catalog = await caller.catalog()
        catalog.row(OPERATION, name)
        event = Event(
            caller.tenant,
            "operation",
            name,
            runtime.clock.now_ms(),
            trace.id,
            id=runtime.clock.new_id(),
            data=data,
            actor=caller.key_name,
            parent_span=trace.parent_span,
            sampling=trace.sampling,
        )
        process = new_process(runtime.clock, catalog, event)
        return Prepared(process.id, await begin_decision(caller, process))

    process = await await_decision(caller, await commit_once(caller, request, prepare))
    return reply(process.as_json(), 202 if process.status == "deferred" else 200)
