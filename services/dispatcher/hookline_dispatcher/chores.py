from collections.abc import Awaitable, Callable

import structlog

from hookline.runtime import Runtime

logger = structlog.get_logger()

Piece = Callable[[Runtime], Awaitable[bool | None]]  # True if there may be more to do


async def repeat(runtime: Runtime, piece: Piece, every_ms: int) -> None:
    while True:
        try:
            while await piece(runtime):
                pass
        except Exception as error:  # it must not take the dispatcher down with it
            logger.warning("chore.failed", chore=piece.__name__, reason=repr(error))
        await runtime.clock.sleep_until(runtime.clock.now_ms() + every_ms)
