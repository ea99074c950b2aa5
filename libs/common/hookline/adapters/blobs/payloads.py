"""Large values travel by reference: a row or a message holds `@` and a key of the file store in their place."""

import re
from collections.abc import Awaitable, Callable

from hookline.adapters.blobs import FileStore
from hookline.adapters.clock import Clock
from hookline.model.errors import MalformedError

MOST_INLINE_BYTES = 256 << 10
DEAD_LETTERS_FOLDER = "-dead-letters"  # no tenant's name starts with a dash

_REFERENCE = re.compile(r"@((?:[A-Za-z0-9_-][A-Za-z0-9_.-]*/)+[0-9a-f]+)")


def batch_folder(tenant: str, batch: str) -> str:
    return f"{tenant}/batches/{batch}"


def events_folder(tenant: str) -> str:
    return f"{tenant}/events"


def processes_folder(tenant: str) -> str:
    return f"{tenant}/processes"


class Payloads:
    def __init__(self, files: FileStore, clock: Clock) -> None:
        self._files = files
        self._clock = clock

    async def pack(self, text: str, folder: str, expect: Callable[[str], Awaitable[None]] | None = None) -> str:
        """The text itself if it is small, or else a reference to a new blob that holds it.

        The blob is written here, so it exists before anything that points to it. `expect` is called with its key before
        the write.
        """
        if len(text) <= MOST_INLINE_BYTES:
            return text
        key = f"{folder}/{self._clock.new_id()}"
        if expect:
            await expect(key)
        await self._files.put(key, text.encode())
        return f"@{key}"

    async def unpack(self, packed: str) -> str:
        if not packed.startswith("@"):
            return packed
        if not (reference := _REFERENCE.fullmatch(packed)):
            raise MalformedError(f"not a reference to the file store: {packed!r:.100}")
        return (await self._files.get(reference[1])).decode()
