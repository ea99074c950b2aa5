from typing import Annotated, cast

from fastapi import Query
from msgspec.structs import replace
from typing_extensions import TypedDict

from hookline.core.streams.announcing import send_event
from hookline.core.streams.updating import retry_conflicts
from hookline.features.before_jobs.rows import ProcessFilter
from hookline.model.entries import VerdictStatus
from hookline.model.errors import NotFoundError, StateError
from hookline.model.process import Process, ProcessView
from hookline.model.records import RecordView
from hookline.sharing.heavy import run_on
from hookline_gateway.api.callers.access import Caller, Publisher
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Cursor,
    Limit,
    Page,
    Reply,
    Router,
    page,
    reply,
)
from hookline_gateway.api.protocol.holding import HoldSeconds, hold_while
from hookline_gateway.api.routes.batches import Word

router = Router(prefix="/processes", tags=["processes"])


class ProcessCompleted(TypedDict):
    event_id: str


class ProcessWrite(TypedDict):
    before: RecordView | None
    after: RecordView | None


async def _stored(caller: Caller, process_id: str) -> Process:
    if process := await caller.runtime.processes.get(caller.tenant, process_id):
        return process
    raise NotFoundError(f"there is no process {process_id!r:.200}")


@router.get("")
async def list_processes(
    caller: Publisher,
    status: VerdictStatus | None = None,
    entity: Word = None,
    record: Annotated[str | None, Query(pattern=r"^[^\x00]{1,200}$")] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = "",
) -> Reply[Page[ProcessView]]:
    """Newest first."""
    found = await caller.runtime.processes.find(caller.tenant, ProcessFilter(status, entity, record), cursor, limit + 1)
    return page(found, limit, Process.as_json, lambda process: process.id)


@router.get("/{process_id}")
async def get_process(caller: Publisher, process_id: str, wait: HoldSeconds = 0) -> Reply[ProcessView]:
    async def is_open() -> bool:
        return (await _stored(caller, process_id)).status == "deferred"

    await hold_while(is_open, wait, caller.visit, caller.runtime.clock)
    return reply((await _stored(caller, process_id)).as_json())


@router.get("/{process_id}/write")
async def get_process_write(caller: Publisher, process_id: str) -> Reply[ProcessWrite]:
    """The record as it was when the write was asked for, and as the write leaves it. An operation has neither."""
    process = await _stored(caller, process_id)
    before, after = (record.as_json() if record else None for record in (process.before, process.after))
    return await run_on(process, reply, ProcessWrite(before=before, after=after))


@router.post("/{process_id}/complete", status_code=202)
async def complete_process(caller: Publisher, process_id: str) -> Reply[ProcessCompleted]:
    """Upstream has done an accepted operation, so its after jobs start. Saying so again starts nothing more."""
    runtime = caller.runtime

    async def attempt() -> str:
        process = await _stored(caller, process_id)
        if process.record:
            raise StateError("the process is about a record, and Hookline makes that write itself")
        if process.event_id is not None:
            return process.event_id
        if process.status != "accepted":
            raise StateError(f"only an accepted operation can be completed; this one is {process.status}")
        completed = replace(process, revision=process.revision + 1, event_id=process.event.id)
        event = replace(process.event, at=runtime.clock.now_ms())
        await runtime.journal.commit(
            [await runtime.processes.to_save(completed), await send_event(runtime.payloads, event)]
        )
        return cast(str, completed.event_id)  # an operation's event always has an id

    return reply({"event_id": await retry_conflicts(attempt)}, 202)
