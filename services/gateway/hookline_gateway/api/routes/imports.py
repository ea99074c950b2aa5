import tempfile
from collections.abc import Iterator
from typing import Annotated, TextIO

from fastapi import HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import RootModel

from hookline.adapters.http.bodies import media_type
from hookline.core.journal.once import ReplyGiven
from hookline.core.journal.writes import ConflictError
from hookline.model.errors import StateError
from hookline.model.ids import derived_id
from hookline.model.limits import Limits
from hookline.model.records import Entity
from hookline.model.values import JsonObject
from hookline_gateway.api.callers.access import Caller, Publisher
from hookline_gateway.api.protocol.exchange import (
    Router,
    content,
    schema_of,
    takes_content,
)
from hookline_gateway.api.protocol.observing import trace_for
from hookline_gateway.api.protocol.uploads import upload_chunks
from hookline_gateway.imports.csv_rows import CsvReader
from hookline_gateway.imports.importing import check_file, import_file, write_text
from hookline_gateway.imports.json_rows import ArrayReader, NdjsonReader
from hookline_gateway.imports.notation import DateOrder, DecimalMark, Notation
from hookline_gateway.imports.report import ImportReport, Report
from hookline_gateway.imports.rows import Reader

router = Router(prefix="/records", tags=["records"])

KEPT_FAILURES = 1_000  # in the answer that a repeated Idempotency-Key gets

# Where Excel is installed, browsers send a CSV under its type.
_CSV = ("text/csv", "text/tab-separated-values", "application/csv", "application/vnd.ms-excel")
_NDJSON = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")


class ImportedRow(RootModel[JsonObject]):
    """A record's `data`."""


_BODIES = {
    "text/csv": {"type": "string"},
    "application/x-ndjson": {"type": "string"},
    "application/json": {"type": "array", "items": schema_of(ImportedRow)},
}
_REPORT = content({"application/json": schema_of(ImportReport)})


@router.post("/{entity}/import", openapi_extra=takes_content(_BODIES), responses={200: _REPORT})
async def import_records(
    caller: Publisher,
    entity: str,
    request: Request,
    decimal: Annotated[DecimalMark | None, Query(description="The decimal mark of a CSV's numbers")] = None,
    dates: Annotated[DateOrder | None, Query(description="How to read 01/02/2024 in a CSV")] = None,
) -> Response:
    """Creates a record of each good row, and reports each bad one. A file that is refused creates nothing."""
    definition, limits = (await caller.catalog()).entity(entity), caller.runtime.settings
    media = media_type(request.headers.get("content-type"))
    if media.name not in (*_CSV, *_NDJSON, "application/json"):
        raise HTTPException(415, f"the Content-Type must be one of {', '.join(_BODIES)}, not {media.name!r:.100}")
    header = request.headers.get("idempotency-key")
    key = derived_id(request.url.path, header) if header else None
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
        await write_text(text, upload_chunks(request, "the import"), media)
        reader = _reader(text, media.name, definition, limits, Notation(decimal, dates))
        await check_file(reader)
        if key and not await _remember(caller, f"{key}/begun", "{}"):
            return await _first_answer(caller, key)
        report = Report(limits.max_upload_bytes)
        try:
            await import_file(caller, definition, reader, trace_for(request, caller.tenant).failures_only(), report)
            if key:
                await _remember(caller, key, b"".join(report.as_json(KEPT_FAILURES)).decode())
        except BaseException:
            report.close()
            raise
    return StreamingResponse(_sent_once(report), media_type="application/json")


def _reader(text: TextIO, media: str, entity: Entity, limits: Limits, notation: Notation) -> Reader:
    if media in _CSV:
        return CsvReader(text, limits, entity.json_schema, notation)
    return NdjsonReader(text, limits) if media in _NDJSON else ArrayReader(text, limits)


def _sent_once(report: Report) -> Iterator[bytes]:
    try:
        yield from report.as_json()
    finally:
        report.close()


async def _remember(caller: Caller, key: str, body: str) -> bool:
    """Stores the key, and returns whether it was new. An import is many transactions, so the key is stored first."""
    try:
        await caller.runtime.journal.commit([ReplyGiven(caller.tenant, key, caller.runtime.clock.now_ms(), body)])
    except ConflictError:
        return False
    return True


async def _first_answer(caller: Caller, key: str) -> Response:
    since = caller.runtime.clock.now_ms() - ReplyGiven.window_ms
    if not (answer := await ReplyGiven.find(caller.runtime.database, caller.tenant, key, since)):
        raise StateError("an import with this Idempotency-Key is still running, or broke off after it had begun")
    return Response(answer, media_type="application/json")
