"""Importing a file of records. While its form is in hand, the dialog asks how far it has come, and can stop it."""

from collections.abc import Sequence

from starlette.responses import Response

from hookline.features.rows.reading import XLSX_TYPE, format_of
from hookline.language.templates.filters import csv_cell
from hookline.model.ids import derived_id
from hookline.model.values import JsonObject
from hookline.sharing.heavy import run_heavy
from hookline_gateway.console.client import ProblemError, ignoring
from hookline_gateway.console.formatting import elapsed_ms
from hookline_gateway.console.visits import Area, Visit, chunks_of
from hookline_gateway.console.wording import reworded

area = Area()

MOST_SHOWN_FAILURES = 100
FAILURES_KEPT_DAYS = 1
SILENT_TOO_LONG_MS = 60_000

_MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "ndjson": "application/x-ndjson", "xlsx": XLSX_TYPE}


@area.post("/records/{entity}/import")
async def import_records(visit: Visit, entity: str) -> Response:
    try:
        account = await visit.receipt("import").once(lambda: _import(visit, entity))
    except ProblemError as problem:
        if problem.status != 409:
            raise
        return Response(status_code=202)  # a repeat of an import that is under way
    return visit.page("records/imported", entity=entity, **account)


@area.post("/records/{entity}/import/progress")
async def follow_import(visit: Visit, entity: str) -> Response:
    """It comes with the Idempotency-Key of the import's form."""
    if visit.field("stop"):
        await visit.api.send("POST", f"{_path(visit, entity)}/stop")
    if account := await visit.receipt("import").read():
        return visit.page("records/imported", entity=entity, **account)
    if (progress := await visit.api.find(_path(visit, entity))) is None:
        return Response(status_code=204)
    if not progress["updated_at"]:  # stopped before it began
        return visit.page("records/imported", entity=entity, **_account(progress, progress))
    is_silent = elapsed_ms(progress["updated_at"], visit.now()) > SILENT_TOO_LONG_MS
    return visit.page("records/importing", entity=entity, progress=progress, is_silent=is_silent)


def _path(visit: Visit, entity: str) -> str:
    return f"/entities/{entity}/imports/{visit.api.idempotency_key}"


async def _import(visit: Visit, entity: str) -> JsonObject:
    file, notation = visit.upload(), {name: visit.field(name) for name in ("decimal", "dates", "sheet")}
    media_type = _MEDIA_TYPES[format_of(file.filename or "") or "csv"]
    if (charset := visit.field("charset")) and charset.isascii() and charset.isprintable():
        media_type += f"; charset={charset}"
    path, headers = f"/records/{entity}/import", {"content-type": media_type}
    answer = await visit.api.request("POST", path, notation, chunks_of(file), headers)
    report = await run_heavy(lambda: answer.json)
    counts = report | {"failed": len(report["failed"]) + report.get("omitted", 0)}
    stopped = await visit.api.get(_path(visit, entity)) if report.get("stopped") else None
    download = await _save_failures(visit, entity, report["failed"]) if report["failed"] else None
    return _account(counts, stopped, report["failed"], download)


def _account(
    counts: JsonObject, stopped: JsonObject | None, failures: Sequence[JsonObject] = (), download: str | None = None
) -> JsonObject:
    return {
        **{name: counts[name] for name in ("created", "deferred", "failed")},
        "stopped": stopped,
        "unread_sheets": counts.get("unread_sheets", []),
        "failures": [each | {"message": reworded(each["message"])} for each in failures[:MOST_SHOWN_FAILURES]],
        "download": download,
    }


async def _save_failures(visit: Visit, entity: str, failures: Sequence[JsonObject]) -> str | None:
    """As a file of the tenant's, whose name it returns. None if it cannot be saved: the account matters more."""
    name = f"/imports/{entity}-failed-{derived_id(visit.now(), visit.api.idempotency_key or '')[:8]}.csv"
    content, headers = await run_heavy(_as_csv, failures), {"content-type": "text/csv; charset=utf-8"}
    with ignoring(413), ignoring(503):
        await visit.api.request("PUT", f"/files{name}", {"expires_days": FAILURES_KEPT_DAYS}, content, headers)
        return name
    return None


def _as_csv(failures: Sequence[JsonObject]) -> bytes:
    """With a byte order mark, without which Excel does not read UTF-8."""
    lines = [f"{'Row' if 'sheet_row' in failures[0] else 'Line'},Problem\r\n"]
    for failure in failures:
        message = reworded(failure["message"])
        lines.append(f"{failure.get('sheet_row', failure['line'])},{csv_cell(message, message)}\r\n")
    return "".join(lines).encode("utf-8-sig", errors="backslashreplace")
