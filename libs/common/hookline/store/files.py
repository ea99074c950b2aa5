"""The file store: immutable blobs, by key."""

import asyncio
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from hookline.model.errors import HooklineError, NotFoundError, UnavailableError

T = TypeVar("T")


class FileStore:
    """A folder that every process of the cluster can reach. Keys are made by Hookline, never by users."""

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        if address.scheme != "file" or address.netloc:
            raise HooklineError(f"HOOKLINE_FILES_URL must look like file:///var/lib/hookline, not {url!r}")
        self._root = Path(url2pathname(address.path))

    async def put(self, key: str, content: bytes) -> None:
        """Returns once the content would survive a power cut."""
        await _off_loop(key, lambda: self._write(self._root / key, content))

    async def get(self, key: str) -> bytes:
        return await _off_loop(key, (self._root / key).read_bytes)

    async def delete_folder(self, prefix: str) -> None:
        await _off_loop(prefix, lambda: shutil.rmtree(self._root / prefix, ignore_errors=True))

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        for written in (path, *(folder for folder in path.parents if folder.is_relative_to(self._root))):
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


async def _off_loop(key: str, work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except FileNotFoundError:
        raise NotFoundError(f"the file store has no {key}") from None
    except OSError as error:
        raise UnavailableError(f"the file store is unavailable: {error.strerror}") from error
