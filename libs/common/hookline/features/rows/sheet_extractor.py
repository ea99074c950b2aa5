"""The program that reads a workbook: `sheet_extractor.py FOLDER MOST_BYTES`. It prints `[fault, other sheets]`.

It writes one sheet's rows as lines of JSON, each a row's number and its cells. A cell is text, or a `Typed` as a list.
"""

import json
import re
import sys
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

from hookline.sharing.children import limit_this_process, out_of_memory

DOING = "reading the workbook"
OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"
DIGITS_SHOWN = 15  # by a spreadsheet. Those after them are the noise of binary fractions
MOST_ROWS = 1 << 20
MOST_SHEETS_NAMED = 20
_PADDED = re.compile("0{2,30}")
_NOT_CALCULATED = "is a formula with no saved result; open the workbook in a spreadsheet program, and save it"


class WorkbookError(Exception):
    pass


def workbook_path(folder: Path) -> Path:
    return folder / "workbook.xlsx"


def choice_path(folder: Path) -> Path:
    """The sheet's name, or null, as JSON."""
    return folder / "sheet.json"


def rows_path(folder: Path) -> Path:
    return folder / "rows.ndjson"


def _extract(folder: Path, most_bytes: int, output: IO[str]) -> list[str]:
    with workbook_path(folder).open("rb") as file:
        if file.read(len(OLD_OR_ENCRYPTED)) == OLD_OR_ENCRYPTED:
            raise WorkbookError("the workbook has a password, or is an old .xls; save it as .xlsx, with no password")
    sheets, wanted = _sheets(folder, with_results=False), json.loads(choice_path(folder).read_text())
    visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
    names = (
        visible if wanted is None else [name for name in sheets if name.strip().casefold() == wanted.strip().casefold()]
    )
    if not names:
        raise WorkbookError(f"the workbook has no sheet {wanted or ''!r:.100}; it has {', '.join(sheets):.300}")
    size = 0
    for number, cells in _rows(folder, sheets[names[0]]):
        if (size := size + output.write(json.dumps([number, cells]) + "\n")) > most_bytes:
            raise WorkbookError(f"the sheet's content is past the limit of {most_bytes:,} (HOOKLINE_MAX_UPLOAD_BYTES)")
    others = (name[:100] for name in names[1:] if any(map(any, islice(sheets[name].values, 100))))
    return list(islice(others, MOST_SHEETS_NAMED))


def _sheets(folder: Path, with_results: bool) -> dict[str, Any]:
    from openpyxl import load_workbook  # here, so that the services need not load it

    sheets: list[Any] = load_workbook(workbook_path(folder), read_only=True, data_only=with_results).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    return {sheet.title: sheet for sheet in sheets}


def _rows(folder: Path, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Those that are not blank. Formulas' results take a second reading, which only a sheet with formulas pays for."""
    results = cache(lambda: enumerate(_sheets(folder, with_results=True)[sheet.title].iter_rows(), 1))
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > MOST_ROWS:
            raise WorkbookError(f"the sheet has more rows than the {MOST_ROWS:,} that a spreadsheet can have")
        if any(cell.data_type == "f" for cell in row):
            saved = next(cells for at, cells in results() if at == number)
            cells = [
                _result(result) if cell.data_type == "f" else _cell(cell)
                for cell, result in zip(row, saved, strict=True)
            ]
        else:
            cells = list(map(_cell, row))
        while cells and isinstance(cells[-1], str) and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _result(cell: Any) -> Any:
    return ["=", None, _NOT_CALCULATED] if cell.value is None and cell.data_type == "n" else _cell(cell)


def _cell(cell: Any) -> Any:
    from openpyxl.styles.numbers import is_datetime
    from openpyxl.utils.escape import unescape

    match value := cell.value:
        case None:
            return ""
        case str():
            return [value, None, "is an error in the workbook"] if cell.data_type == "e" else unescape(value)
        case bool():
            return [json.dumps(value), value]
        case int() | float():
            number = float(f"{value:.{DIGITS_SHOWN}g}") if isinstance(value, float) else value
            number = int(number) if abs(number) < 10**DIGITS_SHOWN and number == int(number) else number
            if isinstance(number, int) and _PADDED.fullmatch(cell.number_format):  # such as a postal code
                return f"{number:0{len(cell.number_format)}}"
            return [repr(number), number]
        case datetime() if value.time() == time() and is_datetime(cell.number_format.lower()) == "date":
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def main(folder: Path, most_bytes: int) -> tuple[str | None, list[str]]:
    try:
        with rows_path(folder).open("w", encoding="ascii") as output:
            return None, _extract(folder, most_bytes, output)
    except WorkbookError as error:
        return str(error), []
    except MemoryError:
        return out_of_memory(DOING), []
    except Exception as error:  # for a broken file, openpyxl can raise any class of error
        return f"the file is not a readable .xlsx workbook: {str(error) or type(error).__name__:.200}", []


if __name__ == "__main__":
    limit_this_process()
    warnings.simplefilter("ignore")  # openpyxl warns of each feature that it does not know
    print(json.dumps(main(Path(sys.argv[1]), int(sys.argv[2]))))
