import pytest
from sqlalchemy import delete

from hookline.core.streams.conflicts import GoneError
from hookline.core.streams.stream import Stream
from hookline.core.streams.tables import batches, entries
from hookline.core.streams.updating import update
from hookline.model.entries import Warned
from hookline.model.errors import StateError
from tests.integration.core.parts import TENANT, saved_batch, state_of


async def count_warnings(stream):
    stream.record(Warned(1, "a", f"after {len(stream.state.warnings)}"))


async def messages(runtime, batch):
    return [warning.message for warning in (await state_of(runtime, batch.id)).warnings]


async def move_on(runtime, batch):
    await update(await Stream.load(runtime.streams, TENANT, batch.id), count_warnings)


async def test_the_loser_decides_again_on_what_the_winner_left(runtime):
    batch = await saved_batch(runtime)
    await move_on(runtime, batch)
    await update(batch, count_warnings)
    assert await messages(runtime, batch) == ["after 0", "after 1"]


async def test_other_streams_commit_with_it_or_not_at_all(runtime):
    batch, other = await saved_batch(runtime), await saved_batch(runtime)

    async def both(stream):
        second = await Stream.load(runtime.streams, TENANT, other.id)
        await count_warnings(stream)
        await count_warnings(second)
        return [second]

    await move_on(runtime, batch)
    await update(batch, both)
    assert await messages(runtime, other) == ["after 0"]


async def test_a_refusal_on_the_second_look_writes_nothing(runtime):
    async def only_first(stream):
        await count_warnings(stream)
        if len(stream.state.warnings) > 1:
            raise StateError("too late")

    batch = await saved_batch(runtime)
    await move_on(runtime, batch)
    with pytest.raises(StateError, match="too late"):
        await update(batch, only_first)
    assert await messages(runtime, batch) == ["after 0"]


@pytest.mark.parametrize(("lost", "message"), [([batches], "hookline rebuild"), ([batches, entries], "no batch")])
async def test_it_gives_up_on_a_stream_that_is_gone(runtime, lost, message):
    batch = await saved_batch(runtime)
    for table in lost:
        await runtime.database.run(delete(table), TENANT)
    with pytest.raises(GoneError, match=message):
        await update(batch, count_warnings)
