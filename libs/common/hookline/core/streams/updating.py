"""Read, decide and commit; and do it all again if another transition came first."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import structlog

from hookline.core.journal.writes import ConflictError
from hookline.core.streams.conflicts import GoneError, LookAgainError
from hookline.core.streams.log import Append
from hookline.core.streams.stream import Stream

logger = structlog.get_logger()

T = TypeVar("T")


async def update(stream: Stream, decide: Callable[[Stream], Awaitable[Sequence[Stream] | None]]) -> None:
    """Commit what `decide` records on the stream. After a conflict, it decides again on a freshly loaded one.

    `decide` may return other streams, which commit in the same transition.
    """
    at_hand = [stream]

    async def attempt() -> None:
        current = at_hand.pop() if at_hand else await Stream.load(stream.store, stream.tenant, stream.id)
        if current is None:
            raise GoneError(f"there is no batch {stream.id!r}")
        await current.commit(*await decide(current) or ())

    await retry_conflicts(attempt)


async def retry_conflicts(attempt: Callable[[], Awaitable[T]]) -> T:
    """Call `attempt` until it meets no conflict. Each call must read afresh whatever it decides by."""
    lost_at: set[tuple[str, int]] = set()
    while True:
        try:
            return await attempt()
        except LookAgainError:
            continue
        except ConflictError as conflict:
            if not isinstance(write := conflict.write, Append):
                continue
            # A conflict means a new entry, so two at the same entry mean that the listing's row is missing or wrong.
            if (write.stream, write.after) in lost_at:
                logger.warning("stream.without_head", tenant=write.head.tenant, stream=write.stream)
                raise GoneError(
                    f"batch {write.stream} is being deleted, or its listing needs `hookline rebuild`"
                ) from None
            lost_at.add((write.stream, write.after))
