"""Opens a file of any format for its rows, and reads them a bounded number at a time."""

import json
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, TextIO

import webencodings

from hookline.adapters.http.bodies import MediaType, NotTextError, encoding_of
from hookline.adapters.http.charsets import AS_BROWSERS
from hookline.features.rows import sheet_extractor
from hookline.features.rows.advice import NAME_CHARSET
from hookline.features.rows.csv_rows import CsvReader
from hookline.features.rows.json_rows import ArrayReader, NdjsonReader
from hookline.features.rows.notation import Notation
from hookline.features.rows.rows import BLANK, Reader, Row
from hookline.features.rows.sheet_rows import SheetReader
from hookline.model.errors import MalformedError
from hookline.model.limits import Limits
from hookline.model.slicing import giving_way
from hookline.model.values import Json
from hookline.sharing.children import Children, running, scratch_folder, write_file
from hookline.sharing.heavy import run_heavy

Format = Literal["csv", "xlsx", "ndjson", "json"]

PIECE_ROWS = 1_000
PIECE_CHARACTERS = 1 << 20
WORKBOOK_READER_BYTES = 64 << 20
XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_BY_EXTENSION: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".ndjson": "ndjson",
    ".jsonl": "ndjson",
    ".json": "json",
}


def format_of(name: str) -> Format | None:
    return _BY_EXTENSION.get(PurePosixPath(name).suffix.lower())


class RowFile(NamedTuple):
    tenant: str
    chunks: AsyncIterable[bytes]
    format: Format
    media: MediaType  # for its charset
    sheet: str | None = None  # by default, the first that is not hidden
    header_row: int | None = None  # by default, it is looked for


class Opened(NamedTuple):
    reader: Reader
    other_sheets: Sequence[str] = ()  # those with content, if no sheet was named


@asynccontextmanager
async def open_rows(
    file: RowFile, children: Children, limits: Limits, schema: Json, notation: Notation
) -> AsyncIterator[Opened]:
    """The file is copied to the disk, since its reader goes through it twice."""
    if file.format == "xlsx":
        async with scratch_folder(sheet_extractor.DOING) as folder:
            other_sheets = await _extract_sheet(file, folder, children, limits)
            rows = sheet_extractor.rows_path(folder).open(encoding="ascii")
        with rows:
            yield Opened(SheetReader(rows, limits, schema, notation, file.header_row), other_sheets)
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
        await _write_text(text, file.chunks, file.media)
        if file.format == "csv":
            yield Opened(CsvReader(text, limits, schema, notation, file.header_row))
        else:
            yield Opened(NdjsonReader(text, limits) if file.format == "ndjson" else ArrayReader(text, limits))


async def _extract_sheet(file: RowFile, folder: Path, children: Children, limits: Limits) -> list[str]:
    await write_file(sheet_extractor.workbook_path(folder), file.chunks)
    sheet_extractor.choice_path(folder).write_text(json.dumps(file.sheet))
    extracting = running(sheet_extractor.DOING, sheet_extractor.__file__, folder, limits.max_upload_bytes)
    async with children.room(file.tenant, WORKBOOK_READER_BYTES), extracting as (_, output):
        report = await output.read()
    fault, other_sheets = json.loads(report)
    if fault:
        raise MalformedError(fault)
    return list(other_sheets)


async def _write_text(file: TextIO, chunks: AsyncIterable[bytes], media: MediaType) -> None:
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
    async for piece in pieces(reader.survey()):
        count += sum(row.fault != BLANK for row in piece)
    return count


async def pieces(rows: Iterator[Row]) -> AsyncIterator[list[Row]]:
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
