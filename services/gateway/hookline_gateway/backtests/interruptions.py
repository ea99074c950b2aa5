"""Gives a replay what really interrupted its batch: the events that its waits took, and a cancel."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Wait
from hookline.core.streams.conflicts import LookAgainError
from hookline.dry_runs.budget import Halt
from hookline.dry_runs.services import Services
from hookline.model.entries import ENDED, ActionEnded, Status
from hookline.model.events import Event
from hookline.model.ids import batch_of
from hookline.model.waiting import Subscription
from hookline_gateway.backtests.recording import PastReader, RecordedStream

NO_ANSWER = "the log cannot tell which event the wait would have got"
CLOCKS_DIFFER_MS = 1_000


@dataclass(order=True)
class _Coming:
    at: int
    is_cancel: bool  # so an event of the same moment comes first
    stream: str
    action: str
    event: Event | None = field(compare=False)


class Interruptions:
    def __init__(self, replay: Services, past: PastReader) -> None:
        self._replay = replay
        self._past = past
        self._coming: list[_Coming] = []
        self._given: _Coming | None = None

    async def before_action(self, context: ActionContext, recorded: RecordedStream | None) -> None:
        """Cancels the batch if the real one got no further than the action that has just ended."""
        state = context.state
        if context.stream_id != context.batch_id or state.cancelling or not (recorded and recorded.cancel):
            return
        if (
            (last := state.actions.get(recorded.cancel.action))
            and last.status in ENDED
            and not _was_cut_short(recorded)
        ):
            await context.commit()
            await self._check_cancel_on(context, recorded)
            await self._replay.cancel(context.batch_id)
            raise LookAgainError

    async def expect(
        self, context: ActionContext, wait: Wait, own: RecordedStream, batch: RecordedStream | None
    ) -> None:
        """Notes what ends this wait early, after as long as it really took. Halts the replay if the log cannot tell."""
        assert batch
        action, now = context.action_name, context.now_ms()
        real, ends = own.waits.get(action), own.ends[action]
        await self._check_cancel_on(context, batch)
        if wait.subscription and (event := await self._taken_by(ends[0].end if ends else None, action)):
            after_ms = min(event.at, real.until - 1) - real.at if real else 0
            self._add(_Coming(now + after_ms, False, context.stream_id, action, event), wait)
            return
        if wait.subscription and not (real and _asks_no_more(wait.subscription, real.subscription)):
            raise Halt(NO_ANSWER, action)
        if real and batch.cancel and own.cancel and own.cancel.action == action and _was_cut_short(own):
            # An element's cancel must not overtake the events of those that began to wait sooner.
            at = now + batch.cancel.at - real.at if own is batch else batch.cancel.at
            self._add(_Coming(at, True, context.stream_id, action, None), wait)
        elif wait.subscription and real and ends and wait.until - now > real.until - real.at + CLOCKS_DIFFER_MS:
            raise Halt(NO_ANSWER, action)

    def _add(self, coming: _Coming, wait: Wait) -> None:
        if coming.at < wait.until:
            heapq.heappush(self._coming, coming)

    async def interrupt(self, until_ms: int | None) -> bool:
        """Gives the replay the next event or cancel, unless a timer is due first."""
        given, self._given = self._given, None
        if given and await self._still_waits(given):  # the event does not fit any more
            raise Halt(NO_ANSWER, given.action)
        while self._coming and (until_ms is None or self._coming[0].at < until_ms):
            if await self._still_waits(coming := heapq.heappop(self._coming)):
                self._replay.runtime.clock.move_to(coming.at)
                if coming.event:
                    self._given = coming
                    await self._replay.bring(coming.event)
                else:
                    await self._replay.cancel(batch_of(coming.stream))
                return True
        return False

    async def _still_waits(self, coming: _Coming) -> bool:
        action = (await self._replay.stream(coming.stream)).state.actions.get(coming.action)
        return action is not None and action.status is Status.WAITING

    async def _check_cancel_on(self, context: ActionContext, recorded: RecordedStream) -> None:
        is_batch = context.stream_id == context.batch_id
        state = context.state if is_batch else (await self._replay.stream(context.batch_id)).state
        wanted, had = _keys(state.cancel_on), _keys(recorded.cancel_on)
        was_by_event = recorded.cancel is not None and recorded.cancel.is_by_event
        if not state.cancelling and (wanted - had or (was_by_event and had - wanted)):
            raise Halt("the log cannot tell whether this cancel_on would have cancelled the batch")

    async def _taken_by(self, end: object, action: str) -> Event | None:
        if not (isinstance(end, ActionEnded) and end.type == "wait_for_event" and end.status is Status.SUCCESS):
            return None
        if (event_id := self._replay.catalog.reveal(end.result, end.sealed)["event_id"]) is None:
            return None
        if (event := await self._past.event(event_id)) is None:
            raise Halt("the event that the wait took is no longer kept", action)
        return event


def _was_cut_short(recorded: RecordedStream) -> bool:
    """Whether its cancel ended a wait. A replay that has got past that wait was in time to escape the cancel."""
    assert recorded.cancel
    ends = (each.end for each in recorded.ends[recorded.cancel.action])
    has_ended = any(isinstance(end, ActionEnded) and end.status is not Status.CANCELLED for end in ends)
    return recorded.cancel.action in recorded.waits and not has_ended


def _asks_no_more(wanted: Subscription, had: Subscription | None) -> bool:
    return had is not None and _keys([wanted]) <= _keys([had]) and wanted.since >= had.since


def _keys(subscriptions: Iterable[Subscription]) -> set[tuple[str, str]]:
    return {(key, each.spellings) for each in subscriptions for key in each.keys}
