from collections.abc import Iterator
from typing import Annotated

from fastapi import HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import RootModel

from hookline.adapters.http.bodies import media_type
from hookline.features.rows.notation import DateOrder, DecimalMark, Notation
from hookline.features.rows.reading import XLSX_TYPE, Format, RowFile, check_file, open_rows
from hookline.model.errors import NotFoundError, StateError
from hookline.model.ids import derived_id
from hookline.model.values import JsonObject
from hookline_gateway.api.callers.access import Caller, Publisher
from hookline_gateway.api.protocol.exchange import (
    Reply,
    Router,
    content,
    reply,
    schema_of,
    takes_content,
)
from hookline_gateway.api.protocol.notes import Note
from hookline_gateway.api.protocol.observing import trace_for
from hookline_gateway.api.protocol.uploads import upload_chunks
from hookline_gateway.api.routes import PREFIX
from hookline_gateway.imports.importing import import_file
from hookline_gateway.imports.progress import ImportProgress, Progress
from hookline_gateway.imports.report import ImportReport, Report

router = Router(tags=["records"])

KEPT_FAILURES = 1_000  # in the answer that a repeated Idempotency-Key gets

_FORMATS: dict[str, Format] = {
    # Where Excel is installed, browsers send a CSV under its type.
    **dict.fromkeys(("text/csv", "text/tab-separated-values", "application/csv", "application/vnd.ms-excel"), "csv"),
    **dict.fromkeys(
        ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines"), "ndjson"
    ),
    "application/json": "json",
    XLSX_TYPE: "xlsx",
}


class ImportedRow(RootModel[JsonObject]):
    """A record's `data`."""


_BODIES = {
    "text/csv": {"type": "string"},
    "application/x-ndjson": {"type": "string"},
    "application/json": {"type": "array", "items": schema_of(ImportedRow)},
    XLSX_TYPE: {"type": "string", "format": "binary"},
}
_REPORT = content({"application/json": schema_of(ImportReport)})


@router.post("/records/{entity}/import", openapi_extra=takes_content(_BODIES), responses={200: _REPORT})
async def import_records(
    caller: Publisher,
    entity: str,
    request: Request,
    decimal: Annotated[DecimalMark | None, Query(description="The decimal mark of a CSV's numbers")] = None,
    dates: Annotated[DateOrder | None, Query(description="How to read 01/02/2024 in a CSV")] = None,
    sheet: Annotated[str | None, Query(description="A workbook's sheet; by default its first")] = None,
) -> Response:
    """Creates a record of each good row, and reports each bad one. A file that is refused creates nothing."""
    definition, limits = (await caller.catalog()).entity(entity), caller.runtime.settings
    media = media_type(request.headers.get("content-type"))
    if media.name not in _FORMATS:
        raise HTTPException(415, f"the Content-Type must be one of {', '.join(_BODIES)}, not {media.name!r:.100}")
    key = request.headers.get("idempotency-key")
    note = _note(caller, entity, key) if key else None
    file = RowFile(caller.tenant, upload_chunks(request, "the import"), _FORMATS[media.name], media, sheet or None)
    notation = Notation(decimal, dates)
    async with open_rows(file, caller.runtime.children, limits, definition.json_schema, notation) as (reader, unread):
        total = await check_file(reader)
        # An import is many transactions, so the key is stored first.
        if note and not await note.part("begun").write_once("{}"):
            return await _first_answer(note)
        report, trace = Report(limits.max_upload_bytes, unread), trace_for(request, caller.tenant).failures_only()

        async def may_go_on() -> bool:
            return note is None or await Progress(note).may_go_on(report, total)

        try:
            await import_file(caller, definition, reader, trace, report, may_go_on)
            if note:
                await Progress(note).tell("stopped" if report.is_stopped else "done", report, total)
                await note.write_once(b"".join(report.as_json(KEPT_FAILURES)).decode())
        except BaseException:
            report.close()
            raise
    return StreamingResponse(_sent_once(report), media_type="application/json")


@router.get("/entities/{entity}/imports/{key}")
async def get_import(caller: Publisher, entity: str, key: str) -> Reply[ImportProgress]:
    """How far the import with this Idempotency-Key has come. It is found once its whole file has been checked."""
    (await caller.catalog()).entity(entity)
    if (progress := await Progress(_note(caller, entity, key)).read()) is None:
        raise NotFoundError(f"no import with the key {key!r:.200} has begun")
    return reply(progress)


@router.post("/entities/{entity}/imports/{key}/stop", status_code=204)
async def stop_import(caller: Publisher, entity: str, key: str) -> Response:
    """The import with this Idempotency-Key ends after the rows in hand. If it is yet to begin, it stores none."""
    (await caller.catalog()).entity(entity)
    await caller.gateway.rates.spend(caller.tenant)
    await Progress(_note(caller, entity, key)).stop()
    return Response(status_code=204)


def _note(caller: Caller, entity: str, key: str) -> Note:
    return caller.gateway.note_of(caller.tenant, derived_id(f"{PREFIX}/records/{entity}/import", key))


def _sent_once(report: Report) -> Iterator[bytes]:
    try:
        yield from report.as_json()
    finally:
        report.close()


async def _first_answer(note: Note) -> Response:
    if not (answer := await note.read()):
        raise StateError("an import with this Idempotency-Key is still running, or broke off after it had begun")
    return Response(answer, media_type="application/json")
