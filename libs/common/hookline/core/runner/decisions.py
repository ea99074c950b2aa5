"""What the runner needs from the process that a batch has a say in."""

from typing import Protocol

from hookline.core.streams.inline import InlineRunner


class Decisions(Protocol):
    async def go_on(self, inline: InlineRunner, tenant: str, process_id: str) -> None:
        """Takes the process further, after one of its batches has run with nobody waiting for it."""

    async def why_not_made(self, tenant: str, process_id: str) -> str | None:
        """Why the write that the process holds cannot be made any more. None if it can."""
