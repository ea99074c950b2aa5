"""How much one dry run may do, and how it is ended."""

import asyncio

MOST_STEPS = 20_000  # actions run, and messages handled
STEPS_PER_TURN = 8
MOST_ITEMS = 10_000
MOST_SECONDS = 20
MOST_BYTES = 64 << 20  # sent, logged and written


class Halt(BaseException):
    """The dry run cannot go on. It is not an Exception, which the runner would record as the action's failure."""

    def __init__(self, reason: str, action: str | None = None) -> None:
        self.reason = reason
        self.action = action


class Budget:
    def __init__(self) -> None:
        self.size_bytes = 0
        self._steps = 0

    async def step(self) -> None:
        """Counts a step, and now and then lets other tasks run, since a dry run may never wait for anything else."""
        self._steps += 1
        if self._steps % STEPS_PER_TURN == 0:
            await asyncio.sleep(0)
        if self._steps > MOST_STEPS:
            raise Halt(f"the dry run is past its limit of {MOST_STEPS:,} steps")

    def grow(self, size_bytes: int) -> None:
        self.size_bytes += size_bytes
        if self.size_bytes > MOST_BYTES:
            raise Halt(f"the dry run is past its limit of {MOST_BYTES >> 20} MiB")
