"""Repeats a background task of the dispatcher at an interval, and survives its failures."""

from collections.abc import Awaitable, Callable

import structlog

from hookline.adapters.clock import Clock

logger = structlog.get_logger()

Step = Callable[[], Awaitable[bool | None]]  # True if there may be more to do


async def repeat(clock: Clock, step: Step, every_ms: int) -> None:
    while True:
        try:
            while await step():
                pass
        except Exception as error:  # it must not take the dispatcher down with it
            logger.warning("chore.failed", chore=step.__name__, reason=repr(error))
        await clock.sleep_until(clock.now_ms() + every_ms)
