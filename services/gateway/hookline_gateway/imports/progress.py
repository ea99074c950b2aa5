"""How far an import has come, and the wish that it stop. Both pass through the database, so any gateway will do."""

from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from hookline.model.times import format_time
from hookline.model.values import dump_json, load_json
from hookline_gateway.api.protocol.notes import Note
from hookline_gateway.imports.report import Report

ImportStatus = Literal["running", "done", "stopped"]


class ImportProgress(TypedDict):
    """`line` and `sheet_row` are those of the last row that has been handled."""

    status: ImportStatus
    total: int
    created: int
    deferred: int
    failed: int
    line: int | None
    sheet_row: int | None
    updated_at: str | None


_NEVER_BEGUN = ImportProgress(
    status="stopped", total=0, created=0, deferred=0, failed=0, line=None, sheet_row=None, updated_at=None
)


class Progress(NamedTuple):
    """The import notes its progress and then looks for a stop; `read` goes the other way round.

    So if `read` finds a stop and no progress, nothing will ever be stored.
    """

    note: Note

    async def may_go_on(self, report: Report, total: int) -> bool:
        await self.tell("running", report, total)
        return not await self.note.part("stop").read()

    async def tell(self, status: ImportStatus, report: Report, total: int) -> None:
        last = report.last_row
        progress = ImportProgress(
            status=status,
            total=total,
            created=report.created,
            deferred=report.deferred,
            failed=report.failed,
            line=last.line if last else None,
            sheet_row=last.sheet_row if last else None,
            updated_at=format_time(self.note.clock.now_ms()),
        )
        await self.note.part("progress").write_over(dump_json(progress))

    async def stop(self) -> None:
        await self.note.part("stop").write_once("{}")

    async def read(self) -> ImportProgress | None:
        is_stopped = await self.note.part("stop").read()
        if not (noted := await self.note.part("progress").read()):
            return _NEVER_BEGUN if is_stopped else None
        progress: ImportProgress = load_json(noted)
        return progress
