"""Takes in a body that arrives in chunks. One that does not fit in memory waits in a temporary file."""

import asyncio
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Callable
from typing import TypeVar

from hookline.model.errors import UnavailableError
from hookline.sharing.holding import weigh
from hookline.sharing.memory import Holding, current_holding

T = TypeVar("T")

MOST_SPOOLED_BYTES = 2 << 30
MOST_SPOOLED_EACH = 1 << 30
_COPIES = 3  # besides the parsed value: the bytes, and the value encoded for the log or the bus


async def gather_body(chunks: AsyncIterable[bytes], is_parsed: bool) -> bytes:
    """The whole body, once the current work may hold it and what is made of it.

    The sender is not kept waiting, since it might give up, unless the disk's bound is reached too.
    """
    holding, rest = current_holding.get(), aiter(chunks)
    parts: list[bytes] = []
    taken = 0
    async for chunk in rest:
        parts.append(chunk)
        if holding and not holding.take_at_once(weight := weigh_body(chunk, is_parsed)):
            return await _spool(holding, parts, rest, is_parsed, taken)
        taken += weight if holding else 0
    return b"".join(parts)


async def _spool(
    holding: Holding, parts: list[bytes], rest: AsyncIterator[bytes], is_parsed: bool, taken: int
) -> bytes:
    """`parts` is what has come so far, for which the work has `taken` this much."""
    spooled, tenant = holding.memory.spooled, holding.tenant
    size = weight = 0
    try:
        with await _on_disk(lambda: tempfile.TemporaryFile("w+b")) as file:
            while (chunk := parts.pop(0) if parts else await anext(rest, None)) is not None:
                await _on_disk(file.write, chunk)
                size, weight = size + len(chunk), weight + weigh_body(chunk, is_parsed)
                spooled[tenant] += len(chunk)
                if parts:
                    continue
                holding.give_back(taken)
                taken = 0
                if spooled[tenant] > MOST_SPOOLED_EACH or spooled.total() > MOST_SPOOLED_BYTES:
                    await holding.take(weight)
                    weight = 0
            await holding.take(weight)
            file.seek(0)
            return await _on_disk(file.read)
    finally:
        spooled[tenant] -= size
        if not spooled[tenant]:
            del spooled[tenant]


async def _on_disk(work: Callable[..., T], *arguments: object) -> T:
    try:
        return await asyncio.to_thread(work, *arguments)
    except OSError as error:
        raise UnavailableError(f"a large body cannot wait in the temporary folder: {error.strerror}") from None


def weigh_body(chunk: bytes, is_parsed: bool) -> int:
    return weigh(chunk, is_parsed) + _COPIES * len(chunk)
