import asyncio

import pytest

from hookline.sharing.start_window import NARROWEST, WIDEST, StartWindow, WaitingElsewhere, own_cohort
from tests.simulation.virtual_time import VirtualLoop


@pytest.fixture
def run():
    with asyncio.Runner(loop_factory=VirtualLoop, debug=False) as runner:
        yield runner.run


async def keep_the_loop_busy(seconds, step_s):
    for _ in range(round(seconds / step_s)):
        asyncio.get_running_loop()._now_s += step_s
        await asyncio.sleep(0)


def test_work_makes_room_while_it_waits_elsewhere_and_when_it_ends():
    seen = []
    window = StartWindow(lambda: seen.append(window.at_work))
    token = own_cohort.set(cohort := window.enter(3))
    with WaitingElsewhere():
        pass
    own_cohort.reset(token)
    assert window.at_work == 3
    cohort.leave(3)
    assert seen == [2, 0]


def test_work_stops_counting_soon_on_an_idle_loop_and_in_the_end_on_a_busy_one(run):
    async def scenario():
        window = StartWindow(lambda: None)
        window.enter(WIDEST)
        await asyncio.sleep(0.25)
        assert window.at_work == 0
        window.enter(WIDEST)
        await keep_the_loop_busy(1, step_s=0.01)
        assert window.at_work == WIDEST
        await keep_the_loop_busy(10, step_s=0.01)
        assert window.at_work == 0

    run(scenario())


def test_the_window_narrows_while_its_own_work_makes_the_loop_late_and_then_widens_again(run, monkeypatch):
    async def scenario():
        window = StartWindow(lambda: None)
        window.enter(WIDEST)
        monkeypatch.setattr("hookline.sharing.start_window.thread_time", lambda: 0)
        await keep_the_loop_busy(2, step_s=0.1)
        assert window.width == WIDEST
        monkeypatch.setattr("hookline.sharing.start_window.thread_time", asyncio.get_running_loop().time)
        await keep_the_loop_busy(2, step_s=0.1)
        assert window.width == NARROWEST
        for _ in range(10):
            window.enter(NARROWEST)
            await asyncio.sleep(0.05)
        assert window.width == WIDEST
        window.narrow()
        assert window.width == NARROWEST

    run(scenario())
