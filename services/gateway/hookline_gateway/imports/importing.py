"""Creates records from a file's rows, a bounded number at a time."""

from collections.abc import Awaitable, Callable

from hookline.features.rows.reading import pieces
from hookline.features.rows.rows import Reader
from hookline.model.errors import UnavailableError
from hookline.model.records import Entity
from hookline.model.traces import Trace
from hookline.sharing.heavy import run_heavy
from hookline_gateway.api.callers.access import Caller
from hookline_gateway.imports.report import Failure, Report
from hookline_gateway.imports.storing import Imported, import_rows


async def import_file(
    caller: Caller,
    entity: Entity,
    reader: Reader,
    trace: Trace,
    report: Report,
    may_go_on: Callable[[], Awaitable[bool]],
) -> None:
    """Asks `may_go_on` before each piece."""
    async for piece in pieces(reader.rows()):
        readable = [row.data for row in piece if not row.fault]
        try:
            if not await may_go_on():
                report.is_stopped = True
                return
            outcomes = iter(await import_rows(caller, entity, readable, trace) if readable else ())
        except UnavailableError as error:
            raise UnavailableError(
                f"{error}. The import stopped after row {report.rows}, with {report.created} created, "
                f"{report.deferred} deferred and {report.failed} failed; some of the next {len(piece)} rows "
                "may have been created"
            ) from error
        failures = []
        for number, row in enumerate(piece, report.rows + 1):
            outcome = row.fault or next(outcomes)
            if isinstance(outcome, Imported):
                report.created += outcome is Imported.CREATED
                report.deferred += outcome is Imported.DEFERRED
            else:
                failures.append(Failure(number, row.line, str(outcome), row.sheet_row))
        if failures:
            await run_heavy(report.add_failures, failures)
        report.last_row = piece[-1]
