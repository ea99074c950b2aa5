"""Gives a replay that waits what really ended the wait: the event that it took, or a cancel."""

from collections.abc import Iterable

from hookline.core.streams.stream import Stream
from hookline.dry_runs.budget import Halt
from hookline.dry_runs.services import Services
from hookline.engine.state import ActionState
from hookline.model.entries import ActionEnded, Status
from hookline.model.events import Event
from hookline.model.waiting import ForEvent, Subscription
from hookline_gateway.backtests.recording import PastReader, RecordedStream

NO_ANSWER = "the log cannot tell which event the wait would have got"


class Interruptions:
    def __init__(self, replay: Services, past: PastReader) -> None:
        self._replay = replay
        self._past = past
        self._given: set[tuple[str, str]] = set()

    async def interrupt(self, stream: Stream, recorded: RecordedStream, until_ms: int) -> bool:
        """Whether something has ended the stream's wait before its time. Halts the replay if the log cannot tell."""
        state = stream.state
        if (action := next((each for each in state.actions.values() if each.status is Status.WAITING), None)) is None:
            return False
        wanted, had = _keys(state.cancel_on), _keys(recorded.cancel_on)
        cancel = recorded.cancel if recorded.cancel and recorded.cancel.action == action.name else None
        if wanted - had or (cancel and cancel.is_by_event and had - wanted):
            raise Halt("the log cannot tell whether this cancel_on would have cancelled the batch")
        if cancel:
            await self._replay.cancel(stream.id)
            return True
        if not isinstance(action.awaited, ForEvent):
            return False
        return await self._give_event(stream, action, action.awaited.subscription, recorded, until_ms)

    async def _give_event(
        self, stream: Stream, action: ActionState, wanted: Subscription, recorded: RecordedStream, until_ms: int
    ) -> bool:
        wait, ends = recorded.waits.get(action.name), recorded.ends[action.name]
        if event := await self._taken_by(ends[0].end if ends else None, action):
            if (stream.id, action.name) in self._given:  # it does not fit any more
                raise Halt(NO_ANSWER, action.name)
            at_ms = action.started_at + (min(event.at, wait.until - 1) - wait.at if wait else 0)
            if at_ms < until_ms:
                self._given.add((stream.id, action.name))
                self._replay.runtime.clock.move_to(at_ms)
                await self._replay.bring(event)
            return at_ms < until_ms
        if not (wait and (had := wait.subscription)) or _keys([wanted]) - _keys([had]) or wanted.since < had.since:
            raise Halt(NO_ANSWER, action.name)
        if ends and until_ms - action.started_at > wait.until - wait.at + 1_000:  # it would have waited for longer
            raise Halt(NO_ANSWER, action.name)
        return False

    async def _taken_by(self, end: object, action: ActionState) -> Event | None:
        if not (isinstance(end, ActionEnded) and end.type == action.type and end.status is Status.SUCCESS):
            return None
        if (event_id := self._replay.catalog.reveal(end.result, end.sealed)["event_id"]) is None:
            return None
        if (event := await self._past.event(event_id)) is None:
            raise Halt("the event that the wait took is no longer kept", action.name)
        return event


def _keys(subscriptions: Iterable[Subscription]) -> set[tuple[str, str]]:
    return {(key, each.spellings) for each in subscriptions for key in each.keys}
