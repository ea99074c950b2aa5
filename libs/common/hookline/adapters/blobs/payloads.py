"""Large values travel by reference: a row or a message holds `@` and a key of the file store in their place.

The key's last part is all hexadecimal, which every release can read: an id, and then the value's `Label`.
"""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from hookline.adapters.blobs import FileStore
from hookline.adapters.clock import Clock
from hookline.model.errors import MalformedError
from hookline.sharing.holding import hold, hold_result, weigh, weigh_large

MOST_INLINE_BYTES = 256 << 10
DEAD_LETTERS_FOLDER = "-dead-letters"  # no tenant's name starts with a dash

_REFERENCE = re.compile(r"@((?:[A-Za-z0-9_-][A-Za-z0-9_.-]*/)+[0-9a-f]+)")
_LABELLED = re.compile(r"@([A-Za-z0-9_.-]+)/.*/[0-9a-f]{28}([0-9a-f]{10})([0-9a-f]{10})([0-9a-f]*)")


class Label(NamedTuple):
    """What is known of a value without fetching it."""

    tenant: str
    size_bytes: int
    parsed_bytes: int
    tag: str  # of an event: its ordering key. Of a batch's first entry: the same in all batches of its event


def label_of(packed: str) -> Label | None:
    """None for a value that is inline, or that the first release stored."""
    if not (found := _LABELLED.fullmatch(packed)):
        return None
    return Label(found[1], int(found[2], 16), int(found[3], 16), found[4])


def batch_folder(tenant: str, batch: str) -> str:
    return f"{tenant}/batches/{batch}"


def owner_of_blob(key: str) -> tuple[str, str] | None:
    """The tenant and the batch, if the blob is in a batch's folder."""
    parts = key.split("/")
    return (parts[0], parts[2]) if len(parts) > 3 and parts[1] == "batches" else None


def events_folder(tenant: str) -> str:
    return f"{tenant}/events"


def processes_folder(tenant: str) -> str:
    return f"{tenant}/processes"


class Payloads:
    def __init__(self, files: FileStore, clock: Clock) -> None:
        self._files = files
        self._clock = clock

    async def pack(
        self,
        text: str,
        folder: str,
        expect: Callable[[str], Awaitable[None]] | None = None,
        tag: str | None = None,
        key: str | None = None,
    ) -> str:
        """The text itself if it is small, or else a reference to a new blob that holds it.

        The blob is written here, so it exists before anything that points to it. `expect` is called with its key before
        the write. `tag` is hexadecimal. `key` is that of an earlier attempt at the same text.
        """
        if len(text) <= MOST_INLINE_BYTES:
            return text
        if key is None:
            key = f"{folder}/{self._clock.new_id()}{len(text):010x}{await weigh_large(text):010x}{tag or ''}"
            if expect:
                await expect(key)
        await self._files.put(key, text.encode())
        return f"@{key}"

    async def unpack(self, packed: str) -> str:
        """The text, once the current work may hold what it is parsed into."""
        if not packed.startswith("@"):
            await hold(weigh(packed))
            return packed
        if label := label_of(packed):
            await hold(label.parsed_bytes)
            return (await self.fetch(packed)).decode()
        return (await hold_result(lambda: self.fetch(packed), weigh)).decode()

    async def fetch(self, reference: str) -> bytes:
        if not (found := _REFERENCE.fullmatch(reference)):
            raise MalformedError(f"not a reference to the file store: {reference!r:.100}")
        return await self._files.get(found[1])
