"""Runs heavy work on tenants' files in a process of its own, which can be stopped and whose memory goes with it."""

import asyncio
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from hookline.model.error_codes import OUT_OF_TIME, ErrorCode
from hookline.model.errors import HooklineError, LimitError, UnavailableError
from hookline.sharing.holding import for_a_while, hold
from hookline.sharing.turns import Turns

AT_ONCE = 3  # for one service's process
OF_ONE_TENANT = 2
MOST_SECONDS = 300
MOST_MEMORY_BYTES = 2 << 30
NICENESS = 10  # the services come first
CHUNK_BYTES = 2 << 20


class Children(Turns):
    def __init__(self) -> None:
        super().__init__(AT_ONCE, OF_ONE_TENANT)

    @asynccontextmanager
    async def room(self, tenant: str, size_bytes: int) -> AsyncIterator[None]:
        """The child's data counts as this work's memory. That comes first, so that nobody waits for it in a place."""
        with for_a_while():
            await hold(size_bytes)
            async with self.place(tenant):
                yield


@asynccontextmanager
async def scratch_folder(doing: str) -> AsyncIterator[Path]:
    """`doing` is as in "merging the PDFs"."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="hookline-")
        try:
            yield Path(folder.name)
        finally:
            await asyncio.to_thread(folder.cleanup)
    except OSError as error:
        raise UnavailableError(f"there is no room for {doing}: {error.strerror}") from error


@asynccontextmanager
async def running(
    doing: str, program: str, *arguments: object
) -> AsyncIterator[tuple[asyncio.StreamWriter, asyncio.StreamReader]]:
    """Gives the input and the output of a Python file that runs. The block must read the output to its end."""
    command, pipe = (sys.executable, "-P", program, *map(str, arguments)), subprocess.PIPE
    child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, start_new_session=True)
    assert child.stdin and child.stdout
    try:
        async with asyncio.timeout(MOST_SECONDS):
            yield child.stdin, child.stdout
            await child.wait()
    except TimeoutError:
        raise LimitError(f"timeout: {doing} is past the limit of {MOST_SECONDS} s", diagnosis=OUT_OF_TIME) from None
    finally:
        child.stdin.close()
        if child.returncode is None:
            child.kill()
            await child.wait()
    if child.returncode:
        raise HooklineError(f"the process for {doing} ended with status {child.returncode}", code=ErrorCode.CRASHED)


async def write_file(path: Path, chunks: AsyncIterable[bytes]) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            await asyncio.to_thread(file.write, chunk)


async def file_chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk


def limit_this_process() -> None:
    """The first thing that a child does."""
    os.nice(NICENESS)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))


def out_of_memory(doing: str) -> str:
    return f"{doing} is past the limit of {MOST_MEMORY_BYTES >> 30} GiB of memory"
