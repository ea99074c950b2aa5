"""Record writes that come through the API."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from enum import Enum, auto

from fastapi import Request, Response

from hookline.catalog.catalog import Catalog
from hookline.intake.traceparent import Trace
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.records import Entity, Record
from hookline.model.values import JsonObject
from hookline.records.changes import RecordWrite
from hookline.records.staging import Waiter, Writer, check_is_free, event_of, stage
from hookline.store.writes import ConflictError
from hookline_gateway.access import Caller
from hookline_gateway.exchange import trace_of
from hookline_gateway.idempotency import Answer, Prepared, commit_once


class Imported(Enum):
    CREATED = auto()
    DEFERRED = auto()


def etag(record: Record) -> str:
    return f'"{record.version}"'


async def write_record(
    caller: Caller, request: Request, entity: str, plan: Callable[[Entity], Coroutine[None, None, RecordWrite]]
) -> Response:
    """`plan` is called again, to read afresh, if another write to the record comes first."""
    runtime = caller.runtime

    async def prepare() -> Prepared:
        catalog = await caller.catalog()
        write = await plan(catalog.entity(entity))
        answer = Answer(204)
        if write.after:
            answer = Answer(200 if write.before else 201, write.after.as_json(), {"ETag": etag(write.after)})
        if not write.kinds:
            return Prepared(answer)
        await check_is_free(runtime, caller.tenant, write)
        event = event_of(runtime, caller.tenant, write, Writer(caller.key_name, trace_of(request)))
        staged = await stage(runtime, catalog, write, event, Waiter(attended=True))
        headers = answer.headers | {"Hookline-Event": event.id or ""}
        return Prepared(answer._replace(headers=headers), staged.writes, staged.followers)

    return await commit_once(caller, request, prepare)


async def import_rows(
    caller: Caller, entity: Entity, rows: Sequence[JsonObject], trace: Trace
) -> list[Imported | HooklineError]:
    """Each row stands or falls alone. Its synchronous jobs are left to an executor, since nobody waits for one row."""
    catalog, writer = await caller.catalog(), Writer(caller.key_name, trace, imports=True)
    outcomes = await asyncio.gather(*(_import_row(caller, catalog, entity, row, writer) for row in rows))
    if outage := next((outcome for outcome in outcomes if isinstance(outcome, UnavailableError)), None):
        raise outage
    return outcomes


async def _import_row(
    caller: Caller, catalog: Catalog, entity: Entity, data: JsonObject, writer: Writer
) -> Imported | HooklineError:
    runtime = caller.runtime
    try:
        write = RecordWrite.create(entity, None, data, True, runtime.clock)
        staged = await stage(runtime, catalog, write, event_of(runtime, caller.tenant, write, writer), waiter=None)
        while True:
            try:
                await runtime.journal.commit(staged.writes)
                return Imported.CREATED
            except ConflictError:
                await check_is_free(runtime, caller.tenant, write)
    except HooklineError as error:
        return error
