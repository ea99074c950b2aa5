"""Tells a lost race, after which to try again, from a stream that is no longer there to be written."""

import structlog

from hookline.core.journal.writes import ConflictError
from hookline.core.streams.log import Append
from hookline.model.errors import NotFoundError

logger = structlog.get_logger()


class GoneError(NotFoundError):
    """The batch was deleted while it was in hand, so its work is dropped."""


class Conflicts:
    """Those of one caller, who loads its streams again after each."""

    def __init__(self) -> None:
        self._lost: set[tuple[str, int]] = set()

    def note(self, conflict: ConflictError) -> None:
        """A rival always adds an entry, so losing twice at the same one means that the head is missing or wrong."""
        if not isinstance(write := conflict.write, Append):
            return
        if (write.stream, write.after) in self._lost:
            logger.warning("stream.without_head", tenant=write.head.tenant, stream=write.stream)
            raise GoneError(f"batch {write.stream} is being deleted, or its listing needs `hookline rebuild`")
        self._lost.add((write.stream, write.after))
