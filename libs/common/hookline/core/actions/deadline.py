"""Ends an action's slow work, or its wait for a turn, when its synchronous job runs out of time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hookline.core.actions.context import ActionContext


@asynccontextmanager
async def within_deadline(context: ActionContext) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout((context.deadline - context.now_ms()) / 1000 if context.deadline else None):
            yield
    except TimeoutError:
        raise context.limits.exceeded("max_synchronous_seconds", "timeout: the synchronous job's time") from None
