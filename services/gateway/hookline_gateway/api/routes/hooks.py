from functools import partial

from fastapi import APIRouter, Request, Response

from hookline.core.catalog import definitions
from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.definitions import DefinitionRow, Kind, VersionRow
from hookline.core.gates.admission import queue_batch
from hookline.core.streams.batches import create_batch
from hookline.features.review import accept_job, warnings_for
from hookline.features.schedules.starting import start_run
from hookline.language.templates import run_in_turn
from hookline.model.definition import Definition
from hookline.model.errors import StateError
from hookline.model.events import Event
from hookline.model.job import Job
from hookline.model.schedule import ScheduleTrigger
from hookline.model.times import format_time
from hookline.model.values import Json, JsonObject, load_json
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.editor import check_among_others
from hookline_gateway.api.definitions.library import add_deleting_route, read_named, saved_reply
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Cursor,
    Limit,
    NumberCursor,
    page,
    read_as,
    reply,
    takes,
)
from hookline_gateway.api.protocol.idempotency import Answer, Prepared, commit_once
from hookline_gateway.api.protocol.observing import trace_for
from hookline_gateway.api.protocol.preconditions import etag

router = APIRouter(prefix="/hooks", tags=["hooks"])
add_deleting_route(router, Kind.JOB)


class ManualRun(Definition):
    data: Json = None


def _view(row: DefinitionRow | VersionRow) -> JsonObject:
    """As it was written, so that it can be edited and saved again."""
    written: JsonObject = load_json(row.body or "{}")
    return written | {
        "active": written.get("active", True),
        "version": row.version,
        "saved_at": format_time(row.saved_at),
    }


async def _view_with_warnings(row: DefinitionRow, job: Job, catalog: Catalog) -> JsonObject:
    # Compiling a job's templates can take long.
    warnings = await run_in_turn(catalog.name, partial(warnings_for, job, catalog.neighbours))
    return _view(row) | {"warnings": [warning._asdict() for warning in warnings]}


@router.post("/{name}/run", status_code=202, openapi_extra=takes(ManualRun))
async def run_job(caller: Admin, name: str, request: Request) -> Response:
    runtime, data = caller.runtime, (await read_as(ManualRun, request)).data

    async def prepare() -> Prepared[Answer]:
        catalog = await caller.catalog()
        saved = catalog.job(name)
        if not saved.job.active:
            raise StateError(f"job {name!r} is inactive")
        trace, now = trace_for(request, caller.tenant), runtime.clock.now_ms()
        event = Event(
            caller.tenant,
            "manual",
            "hookline.job.run",
            now,
            trace.id,
            data=data,
            actor=caller.key_name,
            parent_span=trace.parent_span,
            sampling=trace.sampling,
        )
        if isinstance(saved.job.trigger, ScheduleTrigger):
            run = await start_run(runtime, saved, event)
            return Prepared(Answer(202, {"run": run.id}), run.writes)
        batch = create_batch(runtime, saved, event)
        await queue_batch(batch, catalog, saved.job)
        return Prepared(Answer(202, {"batch": batch.id}), batches=[batch])

    return (await commit_once(caller, request, prepare)).as_response()


@router.put("/{name}", openapi_extra=takes(Job))
async def save_job(caller: Admin, name: str, request: Request) -> Response:
    """A changed job gets a new version, which applies to every event accepted after this returns."""
    runtime, written = caller.runtime, await read_named(request, name)
    job = await run_in_turn(caller.tenant, partial(accept_job, written, runtime.catalogs.types, runtime.settings))
    saved = await caller.editor.save_job(caller.tenant, job, written)
    return saved_reply(saved, await _view_with_warnings(saved.row, job, saved.catalog))


@router.post("/{name}/check", openapi_extra=takes(Job))
async def check_job(caller: Admin, name: str, request: Request) -> Response:
    """The errors or the warnings that saving the job would give. Saves nothing."""
    runtime, written, catalog = caller.runtime, await read_named(request, name), await caller.catalog()
    job = await run_in_turn(caller.tenant, partial(accept_job, written, runtime.catalogs.types, runtime.settings))
    check_among_others(catalog, job)
    warnings = await run_in_turn(catalog.name, partial(warnings_for, job, catalog.neighbours))
    return reply({"warnings": [warning._asdict() for warning in warnings]})


@router.get("")
async def list_jobs(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Response:
    return page((await caller.catalog()).rows_after(Kind.JOB, cursor, limit + 1), limit, _view, lambda row: row.name)


@router.get("/{name}")
async def get_job(caller: Admin, name: str) -> Response:
    catalog = await caller.catalog()
    row = catalog.row(Kind.JOB, name)
    return reply(await _view_with_warnings(row, catalog.job(name).job, catalog), headers=etag(row.version))


@router.get("/{name}/versions")
async def list_versions(
    caller: Admin, name: str, limit: Limit = DEFAULT_LIMIT, cursor: NumberCursor = None
) -> Response:
    """Newest first."""
    current = (await caller.catalog()).row(Kind.JOB, name)
    newest = current.version if cursor is None else cursor - 1
    found = await definitions.versions(caller.runtime.database, caller.tenant, name, newest, limit + 1)
    return page(found, limit, _view, lambda row: row.version)
