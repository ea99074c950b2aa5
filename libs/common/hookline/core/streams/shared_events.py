"""Reads the first entries of a large event's batches, so that they share one parsed copy of the event.

Each batch stores the whole event, so that it can be read and deleted without the others.
"""

from functools import partial

import msgspec
from msgspec.structs import replace

from hookline.adapters.blobs.payloads import Label, Payloads
from hookline.model.codec import decode_entry, encode
from hookline.model.entries import BatchCreated, Entry
from hookline.model.events import Event
from hookline.sharing.copies import SharedCopies
from hookline.sharing.heavy import run_sized
from hookline.sharing.holding import for_a_while, hold

_NO_EVENT = msgspec.Raw(encode(Event("", "event", "", 0, "")))
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class SharedEvents:
    def __init__(self, payloads: Payloads) -> None:
        self._payloads = payloads
        self._firsts = SharedCopies[tuple[str, str], tuple[str, Entry]]()

    async def read(self, reference: str, label: Label) -> Entry:
        read_from, first = await self._firsts.get((label.tenant, label.tag), partial(self._read_whole, reference))
        if read_from == reference:
            return first
        try:
            with for_a_while():
                await hold(label.size_bytes)
                own = await run_sized(label.size_bytes, _without_event, await self._payloads.fetch(reference))
        except (msgspec.DecodeError, RecursionError):  # it refuses some JSON that a log may hold
            return (await self._read_whole(reference))[1]
        assert isinstance(own, BatchCreated)
        assert isinstance(first, BatchCreated)
        return replace(own, event=first.event)

    async def _read_whole(self, reference: str) -> tuple[str, Entry]:
        text = await self._payloads.unpack(reference)
        return reference, await run_sized(len(text), decode_entry, text)


def _without_event(entry: bytes) -> Entry:
    return decode_entry(msgspec.json.encode(_split(entry) | {"event": _NO_EVENT}).decode())
