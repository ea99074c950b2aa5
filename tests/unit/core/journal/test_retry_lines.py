import asyncio

from hookline.core.journal.retry_lines import RetryLines


async def test_losers_of_one_guard_try_again_one_at_a_time():
    lines, steps = RetryLines(), []

    async def retry(name):
        await lines.wait_for_turn("record")
        steps.append(f"{name} reads")
        await asyncio.sleep(0)
        steps.append(f"{name} commits")
        lines.end_turn()

    await asyncio.gather(retry("a"), retry("b"))
    assert steps == ["a reads", "a commits", "b reads", "b commits"]


async def test_a_loser_that_gives_up_passes_its_turn_on(monkeypatch):
    monkeypatch.setattr("hookline.core.journal.retry_lines.MOST_TURN_S", 3_600)
    lines = RetryLines()
    turns = asyncio.gather(*(lines.wait_for_turn("record") for _ in range(3)))
    assert len(await asyncio.wait_for(turns, 10)) == 3


async def test_a_slow_loser_keeps_nobody_waiting_for_long():
    lines = RetryLines()
    await lines.wait_for_turn("record")
    behind = asyncio.create_task(lines.wait_for_turn("record"))
    await asyncio.create_task(lines.wait_for_turn("another record"))
    assert not behind.done()
    await asyncio.wait_for(behind, 10)
