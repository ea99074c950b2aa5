"""Collects garbage on a timer. Under load, Python's own thresholds scan all live work twice a second in vain."""

import asyncio
import gc
from itertools import count

MOST_NEW_OBJECTS = 300_000  # more than a fully loaded worker holds
YOUNG_EVERY_S = 10
YOUNG_PER_FULL = 60


async def keep_collecting_garbage() -> None:
    gc.freeze()
    gc.set_threshold(MOST_NEW_OBJECTS)
    for turn in count(1):
        await asyncio.sleep(YOUNG_EVERY_S)
        gc.collect(1 if turn % YOUNG_PER_FULL else 2)
