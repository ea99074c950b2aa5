import asyncio

import pytest

from hookline.core.worker.troubles import NoteTrouble, Trouble, read_troubles
from hookline.sharing.resting import at_rest
from tests.integration.core.parts import TENANT


async def row(runtime, work):
    return (await read_troubles(runtime.database, [(TENANT, work)])).get((TENANT, work))


async def never(*_):
    pytest.fail("it was called")


@pytest.fixture
async def suspects(runtime, rival):
    """After the death of `rival`."""
    await runtime.heartbeats.forget_others()
    await runtime.suspects.look()
    return runtime.suspects


async def test_nothing_is_watched_while_no_process_has_died(runtime, rival):
    await runtime.suspects.look()
    assert not runtime.suspects.is_watching(TENANT)


async def test_work_is_named_while_it_runs_and_leaves_no_row(runtime, suspects):
    async def attempt():
        assert (await row(runtime, "work")).process == runtime.heartbeats.process

    assert suspects.is_watching(TENANT)
    await suspects.run(TENANT, "work", attempt, never)
    assert await row(runtime, "work") is None


async def test_a_suspect_runs_alone_but_not_while_it_waits_for_an_answer(runtime, rival, suspects):
    await runtime.journal.commit([NoteTrouble(Trouble(TENANT, "suspect", deaths=1, process=rival.heartbeats.process))])
    steps, others = [], []

    async def other():
        steps.append("other")
        assert (await row(runtime, "suspect")).process is None

    async def suspect():
        others.append(asyncio.create_task(suspects.run(TENANT, "other", other, never)))
        await asyncio.sleep(0.1)
        steps.append("calls")
        await at_rest(others[0])
        assert (await row(runtime, "suspect"))[3:5] == (2, runtime.heartbeats.process)

    await suspects.run(TENANT, "suspect", suspect, never)
    assert steps == ["calls", "other"]


async def test_once_set_aside_its_repeats_are_dropped_by_every_process(runtime, rival, suspects):
    letters = []

    async def set_aside(error):
        letters.append(error)
        await asyncio.sleep(0.05)
        await runtime.journal.commit([error.note])

    await runtime.journal.commit([NoteTrouble(Trouble(TENANT, "work", deaths=3, process=rival.heartbeats.process))])
    await asyncio.gather(*(suspects.run(TENANT, "work", never, set_aside) for _ in range(2)))
    assert len(letters) == 1
    await rival.suspects.look()
    assert (rival.suspects.is_watching(TENANT), rival.suspects.is_watching("other")) == (True, False)
    await rival.suspects.run(TENANT, "work", never, never)


async def test_counting_ends_when_a_silent_process_beats_again(runtime, rival, suspects, monkeypatch):
    assert suspects.is_watching(TENANT)
    await rival.heartbeats._beat()
    monkeypatch.setattr(suspects, "_look_at", 0)
    await suspects.look()
    assert not suspects.is_watching(TENANT)
