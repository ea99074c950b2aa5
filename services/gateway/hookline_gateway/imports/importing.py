"""Creates records from a file's rows, a bounded number at a time."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from hookline.features.rows.reading import pieces
from hookline.features.rows.rows import Reader, Row
from hookline.model.errors import UnavailableError
from hookline.model.records import Entity
from hookline.model.traces import Trace
from hookline.sharing.heavy import run_heavy
from hookline_gateway.api.callers.access import Caller
from hookline_gateway.imports.report import Failure, Report
from hookline_gateway.imports.storing import Imported, Outcome, PreparedRows, prepare_rows, store_rows

_Piece = tuple[list[Row], PreparedRows]


async def import_file(
    caller: Caller,
    entity: Entity,
    reader: Reader,
    trace: Trace,
    report: Report,
    may_go_on: Callable[[], Awaitable[bool]],
) -> None:
    """Asks `may_go_on` before each piece is stored."""
    in_doubt = 0
    try:
        async with aclosing(_prepared_pieces(caller, entity, reader, trace)) as all_prepared:
            async for piece, prepared in all_prepared:
                if not await may_go_on():
                    report.is_stopped = True
                    return
                in_doubt = len(piece)
                await _add_to(report, piece, await store_rows(caller, prepared))
                in_doubt = 0
    except UnavailableError as error:
        doubt = f"; some of the next {in_doubt} rows may have been created" if in_doubt else ""
        raise UnavailableError(
            f"{error}. The import stopped after row {report.rows}, with {report.created} created, "
            f"{report.deferred} deferred and {report.failed} failed{doubt}"
        ) from error


async def _prepared_pieces(caller: Caller, entity: Entity, reader: Reader, trace: Trace) -> AsyncGenerator[_Piece]:
    """While a piece that starts no job is stored, the next is prepared.

    One that is known to start jobs may take minutes, which would leave the next one's timestamps that far behind.
    """
    unread = pieces(reader.rows())

    async def prepare_next() -> _Piece | None:
        if (piece := await anext(unread, None)) is None:
            return None
        return piece, await prepare_rows(caller, entity, [row.data for row in piece if not row.fault], trace)

    ahead: asyncio.Task[_Piece | None] | None = None
    try:
        while piece := await (ahead or prepare_next()):
            ahead = asyncio.create_task(prepare_next()) if piece[1].as_dispatched else None
            yield piece
    finally:
        if ahead:
            ahead.cancel()
            await asyncio.gather(ahead, return_exceptions=True)


async def _add_to(report: Report, piece: list[Row], of_readable: list[Outcome]) -> None:
    failures, outcomes = [], iter(of_readable)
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
