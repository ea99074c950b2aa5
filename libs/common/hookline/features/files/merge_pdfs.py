import asyncio
import json
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done
from hookline.features.files import StoredFile, pdf_joiner
from hookline.features.files.parts import PartSettings, committed_and_timed, read_parts
from hookline.features.files.target import TargetSettings
from hookline.model.error_codes import OUT_OF_TIME, ErrorCode
from hookline.model.errors import LimitError, UnavailableError
from hookline.sharing.holding import for_a_while, hold
from hookline.sharing.turns import Turns

MERGES_AT_ONCE = 3  # in one process
MERGES_OF_ONE_TENANT = 2
MOST_SECONDS = 300
CHUNK_BYTES = 2 << 20


class PdfMergeSlots(Turns):
    def __init__(self) -> None:
        super().__init__(MERGES_AT_ONCE, MERGES_OF_ONE_TENANT)


class MergePdfs(ActionType, TargetSettings, PartSettings):
    """Joins the pages of PDFs, in order. Leaves `file`."""

    type: Literal["merge_pdfs"]

    async def run(self, context: ActionContext) -> Done:
        target = await self.target(context)
        async with committed_and_timed(context):
            parts = await self.parts(context)
            async with _room_for(context, parts), _scratch() as folder:
                for index, part in enumerate(parts):
                    with pdf_joiner.part_path(folder, index).open("wb") as copy:
                        async for chunk in read_parts(context, [part]):
                            await asyncio.to_thread(copy.write, chunk)
                await _join(folder, parts)
                return await target.save(_chunks(pdf_joiner.result_path(folder)), "application/pdf")


@asynccontextmanager
async def _room_for(context: ActionContext, parts: Sequence[StoredFile]) -> AsyncIterator[None]:
    """The child's pages count as this work's memory. That comes first, so that nobody waits for it in a slot."""
    with for_a_while():
        await hold(sum(part.size for part in parts))
        async with context.use(PdfMergeSlots).place(context.tenant):
            yield


@asynccontextmanager
async def _scratch() -> AsyncIterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="hookline-pdf-")
        try:
            yield Path(folder.name)
        finally:
            await asyncio.to_thread(folder.cleanup)
    except OSError as error:
        raise UnavailableError(f"there is no room to merge PDFs: {error.strerror}") from error


async def _join(folder: Path, parts: Sequence[StoredFile]) -> None:
    """In a process of its own, which can be stopped, and whose memory goes when it does."""
    arguments = "-P", pdf_joiner.__file__, str(folder), str(len(parts))
    joiner = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        report, _ = await asyncio.wait_for(joiner.communicate(), MOST_SECONDS)
    except TimeoutError:
        raise LimitError(
            f"timeout: merging the PDFs is past the limit of {MOST_SECONDS} s", diagnosis=OUT_OF_TIME
        ) from None
    finally:
        if joiner.returncode is None:
            joiner.kill()
            await joiner.wait()
    if joiner.returncode:
        raise ActionError(
            f"the process that merges the PDFs ended with status {joiner.returncode}", code=ErrorCode.CRASHED
        )
    if report:
        index, reason = json.loads(report)
        raise ActionError(reason if index is None else f"{parts[index].name} {reason}", code=ErrorCode.BAD_FILE)


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
