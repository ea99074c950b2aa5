"""What the runner needs from the before jobs. A `process_id` is that of a held write, not of an OS process."""

from typing import Protocol

from hookline.core.streams.inline import InlineRunner


class Decisions(Protocol):
    async def go_on(self, inline: InlineRunner, tenant: str, process_id: str) -> None:
        """Go on deciding about the write, after a worker has run one of its before jobs' batches."""

    async def why_not_made(self, tenant: str, process_id: str) -> str | None:
        """Why the held write can no longer be made. None if it can."""
