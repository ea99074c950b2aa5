"""The writes that carry out the engine's consequences."""

from typing import TYPE_CHECKING, assert_never

from hookline.adapters.telemetry.stream_changes import stream_span
from hookline.core.gates.gates import ChangeGate
from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import Write
from hookline.core.loops.items import note_warned
from hookline.core.loops.rows import ChangeLoop
from hookline.core.runs.rows import ChangeRun
from hookline.core.streams.announcing import announce
from hookline.engine.consequences import (
    AnnounceFailure,
    Consequence,
    CountInLoop,
    CountInRun,
    DropTimer,
    LeaveGate,
    NoteWarnings,
)
from hookline.engine.runs import batch_moved
from hookline.model.entries import Failure
from hookline.model.events import BATCH_FAILED
from hookline.model.ids import owner_of

if TYPE_CHECKING:
    from hookline.core.streams.stream import Stream


async def write_for(stream: "Stream", consequence: Consequence) -> Write | None:
    match consequence:
        case DropTimer():
            return stream.timer_removal()
        case CountInLoop(starts, ends_as, has_verdict):
            return ChangeLoop(
                stream.tenant,
                owner_of(stream.id),
                starts_element=starts,
                continues_element=ends_as is None or bool(stream.writes),
                ends_element=ends_as,
                has_verdict=has_verdict,
                batch_priority=stream.batch_priority,
            )
        case NoteWarnings(index):
            return note_warned(stream.tenant, owner_of(stream.id), index)
        case LeaveGate(gate):
            return ChangeGate(stream.member_of(gate))
        case CountInRun(run_id, is_wrap_up, old, new):
            return ChangeRun(stream.tenant, run_id, lambda run: batch_moved(run, is_wrap_up, old, new))
        case AnnounceFailure(error):
            return await _announce_failure(stream, error)
        case _:
            assert_never(consequence)


async def _announce_failure(stream: "Stream", error: Failure) -> Send:
    job = stream.state.batch.job
    data = {"batch": stream.id, "job": job, "error": error.as_shown()}
    trace = stream.trace.under(stream_span(stream.id, stream.state))
    return await announce(stream.store, stream.tenant, BATCH_FAILED, data, trace, job)
