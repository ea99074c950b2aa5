"""Ends the time in which a batch takes further events."""

from hookline.core.gates.groups import ChangeGroup, Groups
from hookline.core.streams.stream import Stream
from hookline.model.entries import Gathered


async def is_open(stream: Stream, groups: Groups) -> bool:
    """Whether the next event would still join this batch, which is gathering."""
    return (await groups.get((stream.tenant, stream.state.gates[0].id))).batch == stream.id


async def close_group(stream: Stream) -> None:
    """Commits by itself, so that no event joins after `take_events` has read them."""
    await stream.store.journal.commit([ChangeGroup((stream.tenant, stream.state.gates[0].id), stream.id)])


async def take_events(stream: Stream, groups: Groups) -> None:
    """Moves the events of a closed group into its batch's log."""
    others = await groups.members(stream.store.payloads, stream.tenant, stream.id)
    stream.record(Gathered(stream.now_ms(), (stream.state.batch.event, *others)))
    stream.writes.append(ChangeGroup((stream.tenant, stream.state.gates[0].id), stream.id, forgets_members=True))


async def stop_gathering(stream: Stream, groups: Groups) -> None:
    """Before a cancel: the batch is to list all the events that name it, and a rerun is to have them."""
    if stream.state.is_gathering:
        await close_group(stream)
        await take_events(stream, groups)
