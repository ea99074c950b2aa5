"""Creates records from a file's rows, a bounded number at a time."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from typing import TextIO

import webencodings

from hookline.adapters.http.bodies import MediaType, NotTextError, encoding_of
from hookline.adapters.http.charsets import AS_BROWSERS
from hookline.model.errors import MalformedError, UnavailableError
from hookline.model.records import Entity
from hookline.model.slicing import giving_way
from hookline.model.traces import Trace
from hookline.sharing.heavy import run_heavy
from hookline_gateway.api.callers.access import Caller
from hookline_gateway.api.writes.record_writer import Imported, import_rows
from hookline_gateway.imports.advice import NAME_CHARSET
from hookline_gateway.imports.report import Failure, Report
from hookline_gateway.imports.rows import BLANK, Reader, Row

PIECE_ROWS = 1_000
PIECE_CHARACTERS = 1 << 20


async def write_text(file: TextIO, chunks: AsyncIterable[bytes], media: MediaType) -> None:
    """`decode_text` for a body that does not fit in memory."""
    decoder = webencodings.IncrementalDecoder(encoding_of(media), errors=AS_BROWSERS)

    def write(chunk: bytes, is_last: bool) -> None:
        file.write(decoder.decode(chunk, is_last))

    try:
        async for chunk in chunks:
            await run_heavy(write, chunk, False)
        write(b"", True)
    except UnicodeDecodeError as error:
        raise MalformedError(_not_text(error, media)) from None


async def check_file(reader: Reader) -> int:
    """Counts the rows. Raises if the file is to be refused whole."""
    count = 0
    async for piece in _pieces(reader.survey()):
        count += sum(row.fault != BLANK for row in piece)
    return count


async def import_file(
    caller: Caller,
    entity: Entity,
    reader: Reader,
    trace: Trace,
    report: Report,
    may_go_on: Callable[[], Awaitable[bool]],
) -> None:
    """Asks `may_go_on` before each piece."""
    async for piece in _pieces(reader.rows()):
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


async def _pieces(rows: Iterator[Row]) -> AsyncIterator[list[Row]]:
    while piece := await run_heavy(_take_piece, rows):
        yield piece


def _take_piece(rows: Iterator[Row]) -> list[Row]:
    piece, length = [], 0
    for row in giving_way(rows):
        piece.append(row)
        length += row.length
        if len(piece) == PIECE_ROWS or length >= PIECE_CHARACTERS:
            break
    return piece


def _not_text(error: UnicodeDecodeError, media: MediaType) -> str:
    near = error.object[max(error.start - 20, 0) : error.end + 20]
    return (
        f"the file cannot be read as text: it is not valid {NotTextError(error, media).charset} near {repr(near)[1:]}. "
        f"Save it as UTF-8 (in Excel: CSV UTF-8), or {NAME_CHARSET}"
    )
