import asyncio
import gc
import weakref

import pytest

from hookline_cli import hosting


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize("is_old", [False, True])
async def test_a_cycle_is_freed_though_little_else_is_made(monkeypatch, is_old):
    monkeypatch.setattr(hosting, "COLLECT_YOUNG_EVERY_S", 0)
    thresholds = gc.get_threshold()
    collecting = asyncio.create_task(hosting.keep_collecting_garbage())
    try:
        await asyncio.sleep(0)
        cycle, freed = Cycle(), asyncio.Event()
        weakref.finalize(cycle, freed.set)
        if is_old:
            gc.collect()
        del cycle
        assert await asyncio.wait_for(freed.wait(), 30)
    finally:
        collecting.cancel()
        gc.unfreeze()
        gc.set_threshold(*thresholds)
