"""The answer to an import. Its list of bad rows may be as long as the file, so it is kept on disk."""

from collections.abc import Iterator, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from hookline.features.rows.rows import Row
from hookline.model.values import dump_json

IN_MEMORY_BYTES = 1 << 20
LONGEST_MESSAGE = 1_000
FAILURES_PER_CHUNK = 1_000


class Failure(NamedTuple):
    row: int
    line: int
    message: str
    sheet_row: int | None = None


class FailedRow(TypedDict):
    row: int
    message: str
    line: int
    sheet_row: NotRequired[int]


class ImportReport(TypedDict):
    """`omitted` counts the bad rows that `failed` leaves out. `stopped` is there if rows were left unread.

    `unread_sheets` names a workbook's other sheets that have content, if no sheet was chosen.
    """

    created: int
    deferred: int
    failed: list[FailedRow]
    omitted: NotRequired[int]
    stopped: NotRequired[bool]
    unread_sheets: NotRequired[list[str]]


class Report:
    """Its methods block. Failures past `most_bytes` are counted as `omitted`."""

    def __init__(self, most_bytes: int, unread_sheets: Sequence[str] = ()) -> None:
        self.created = 0
        self.deferred = 0
        self.failed = 0
        self.last_row: Row | None = None
        self.is_stopped = False
        self._unread_sheets = list(unread_sheets)
        self._most_bytes = most_bytes
        self._failures = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 (it outlives the route: see `close`)

    @property
    def rows(self) -> int:
        return self.created + self.deferred + self.failed

    def add_failures(self, failures: Sequence[Failure]) -> None:
        self.failed += len(failures)
        for row, line, message, sheet_row in failures:
            if self._failures.tell() < self._most_bytes:
                failure = FailedRow(row=row, message=message[:LONGEST_MESSAGE], line=line)
                if sheet_row:
                    failure["sheet_row"] = sheet_row
                self._failures.write(f"{dump_json(failure)}\n".encode())

    def as_json(self, most_failures: int | None = None) -> Iterator[bytes]:
        self._failures.seek(0)
        report = ImportReport(created=self.created, deferred=self.deferred, failed=[])
        yield dump_json(report).encode().removesuffix(b"]}")
        failures, listed = islice(self._failures, most_failures), 0
        while chunk := list(islice(failures, FAILURES_PER_CHUNK)):
            yield (b"," if listed else b"") + b",".join(chunk)
            listed += len(chunk)
        if listed < self.failed:
            report["omitted"] = self.failed - listed
        if self.is_stopped:
            report["stopped"] = True
        if self._unread_sheets:
            report["unread_sheets"] = self._unread_sheets
        yield dump_json(report).encode().partition(b"[")[2]  # from the end of the list of failures

    def close(self) -> None:
        self._failures.close()
