"""Loads a stream and advances it, again after each conflict. One process never runs the same stream twice at once."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable

from hookline.core.actions.tools import ActionTools
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import Admission
from hookline.core.journal.outages import OUTAGE_PAUSE_MS
from hookline.core.journal.writes import ConflictError, Turn
from hookline.core.loops.items import Item, Items
from hookline.core.loops.rows import ChangeLoop, Loops
from hookline.core.runner.decisions import Decisions
from hookline.core.runner.execution import Execution
from hookline.core.streams.batches import ATTENDED_GRACE_MS
from hookline.core.streams.conflicts import GoneError, LookAgainError
from hookline.core.streams.frame import Frame, Frames, batch_frame
from hookline.core.streams.store import StreamStore
from hookline.core.streams.stream import CallOutcome, Stream
from hookline.core.streams.updating import retry_conflicts
from hookline.engine.loops import Loop
from hookline.engine.retry import actions_to_redo, pause_after_losses_ms
from hookline.engine.state import State
from hookline.model.entries import BatchCreated, ElementCreated, Ended, Failure, Retried, Status
from hookline.model.error_codes import OUT_OF_TIME
from hookline.model.errors import UnavailableError
from hookline.model.ids import element_id
from hookline.model.job import Job
from hookline.model.messages import ElementRange, Wake
from hookline.sharing.memory import Holding
from hookline.sharing.resting import at_rest

MOST_INLINE_BRANCHES = 256

Opened = tuple[Stream, Frame]
Open = Callable[[], Awaitable[Opened | None]]


class Runner:
    def __init__(
        self,
        streams: StreamStore,
        catalogs: Catalogs,
        loops: Loops,
        items: Items,
        tools: ActionTools,
        admission: Admission,
        decisions: Decisions,
    ) -> None:
        self._streams = streams
        self._catalogs = catalogs
        self._loops = loops
        self._items = items
        self._tools = tools
        self._admission = admission
        self._decisions = decisions
        self._frames = Frames(streams, catalogs, loops)
        self.is_stopping = False  # when set, each batch is queued for another process after its current action
        self.most_inline_branches = MOST_INLINE_BRANCHES  # of one tenant, beyond the first of each `parallel`
        self._inline_branches = Counter[str]()
        self._turns: dict[str, tuple[asyncio.Event, Holding]] = {}

    def must_stop(self, tenant: str) -> bool:
        return self.is_stopping or tenant in self._catalogs.suspended

    async def wake(self, message: Wake) -> None:
        state = await self.run_batch(message.tenant, message.stream, attending=False)
        if state and isinstance(state.origin, BatchCreated) and (process_id := state.origin.event.process):
            await self._decisions.go_on(self, message.tenant, process_id)

    async def run_batch(self, tenant: str, batch: str, attending: bool) -> State | None:
        """Run a batch as far as it goes. `attending` says that the caller is the request that the batch runs inside.

        Returns None if the batch is gone, or is still another request's to run.
        """
        return await self._drive(tenant, batch, lambda: self._load(tenant, batch, attending))

    async def run_new(self, stream: Stream, catalog: Catalog, job: Job) -> State | None:
        """Run a batch that has not been committed yet, inside the request that made it."""
        first = [(stream, batch_frame(catalog, job, stream.state))]

        async def open_stream() -> Opened | None:
            return first.pop() if first else await self._load(stream.tenant, stream.id, attending=True)

        return await self._drive(stream.tenant, stream.id, open_stream)

    async def run_range(self, message: ElementRange, on_each_done: Callable[[], None] = lambda: None) -> None:
        """Run a range of a loop's elements. `on_each_done` is called for each, when it has ended or waits."""
        catalog, loop = await asyncio.gather(
            self._catalogs.find(message.tenant), self._loops.get(message.tenant, message.loop)
        )
        if loop and message.start == message.stop:
            await self._search_on(loop)
        elif catalog and loop:
            with contextlib.suppress(GoneError):  # the batch has been deleted
                await self._run_elements(catalog, loop, range(message.start, message.stop), message.round, on_each_done)

    async def _search_on(self, loop: Loop) -> None:
        if loop.is_searching and (batch := await Stream.load(self._streams, loop.tenant, loop.batch)):
            change = ChangeLoop(loop.tenant, loop.id, searches_on=True, batch_priority=batch.priority)
            with contextlib.suppress(ConflictError):  # the batch has been deleted
                await self._streams.journal.commit([change])

    async def run_element(self, loop: Loop, index: int) -> None:
        catalog = await self._catalogs.get(loop.tenant)
        with self._streams.memory.holding(loop.tenant):  # for its item, which its caller does not keep
            await self._run_elements(catalog, loop, range(index, index + 1), loop.round, lambda: None)

    async def run_branches(self, loop: Loop) -> None:
        """Run a synchronous job's parallel branches at once or, if its tenant has too many under way, fewer at a time.

        Nothing else would bound them, since branches can call synchronous jobs that have branches.
        """
        indexes = iter(range(loop.cursor))

        async def take_turns() -> None:
            for index in indexes:
                await self.run_element(loop, index)

        extra = min(loop.cursor - 1, self.most_inline_branches - self._inline_branches[loop.tenant])
        self._inline_branches += Counter({loop.tenant: extra})
        try:
            for error in await asyncio.gather(*(take_turns() for _ in range(1 + extra)), return_exceptions=True):
                if error:
                    raise error
        finally:
            self._inline_branches -= Counter({loop.tenant: extra})

    async def _run_elements(
        self, catalog: Catalog, loop: Loop, span: range, handed_in_round: int, on_each_done: Callable[[], None]
    ) -> None:
        def create(loop: Loop, index: int, item: Item) -> Stream:
            origin = ElementCreated(clock.now_ms(), loop.job_version, index, item.shown, item.sealed, handed_in_round)
            return Stream.create(self._streams, loop.tenant, element_id(loop.id, index), origin)

        async def run(index: int, item: Item) -> None:
            stream_id = element_id(loop.id, index)
            rows = [loop]  # used for the first try only, since a conflict may mean that the row has changed

            async def open_stream() -> Opened:
                current = rows.pop() if rows else None
                if current and of_new:
                    return (stream := create(current, index, item)), of_new.for_element(stream.state)
                if not (current := current or await self._loops.get(loop.tenant, loop.id)):
                    raise GoneError(f"there is no loop {loop.id}")
                stream = await Stream.load(self._streams, loop.tenant, stream_id) or create(current, index, item)
                return await self._open_element(catalog, current, stream, handed_in_round)

            await self._drive(loop.tenant, stream_id, open_stream)
            on_each_done()

        clock, items = self._streams.clock, await self._items.read(loop, span)
        # Their logs most likely do not exist, and are not read. If one does, its first commit conflicts harmlessly.
        are_new = loop.round == 1 and not loop.inline
        of_new = await self._frames.of_loop(catalog, loop, loop.job_version) if are_new else None
        # Let every element end or wait before raising an error, since the whole range is then delivered again.
        for error in await asyncio.gather(*map(run, span, items), return_exceptions=True):
            if error:
                raise error

    async def _open_element(self, catalog: Catalog, loop: Loop, stream: Stream, in_round: int) -> Opened:
        is_redone = stream.state.is_unfinished_work and stream.state.round < in_round
        job_version = loop.job_version if is_redone else stream.state.job_version
        frame = (await self._frames.of_loop(catalog, loop, job_version)).for_element(stream.state)
        if is_redone:
            redo = actions_to_redo(frame.plan, stream.state)
            stream.record(Retried(self._streams.clock.now_ms(), loop.job_version, in_round, redo))
        return stream, frame

    async def _load(self, tenant: str, stream_id: str, attending: bool) -> Opened | None:
        stream = await Stream.load(self._streams, tenant, stream_id)
        if stream is None:
            return None
        state, now = stream.state, self._streams.clock.now_ms()
        if state.attended and state.deadline and not attending and not state.has_ended:
            if now < state.deadline + ATTENDED_GRACE_MS:
                stream.wake_at(state.deadline + ATTENDED_GRACE_MS)
                await stream.commit()
                return None
            stream.record(_abandoned(state, now))
        return stream, await self._frames.of(await self._catalogs.get(tenant), stream_id, state)

    async def _drive(self, tenant: str, stream_id: str, open_stream: Open) -> State | None:
        holding, turn = self._streams.memory.holding(tenant), asyncio.Event()
        while other := self._turns.get(stream_id):
            other[1].is_awaited_by(holding)
            await at_rest(other[0].wait())
        self._turns[stream_id] = turn, holding
        try:
            with holding:
                return await self._advance(open_stream, holding)
        except GoneError:
            return None
        finally:
            del self._turns[stream_id]
            turn.set()

    def _advance(self, open_stream: Open, holding: Holding) -> Awaitable[State | None]:
        """An uncommitted outcome of a call is carried into the next attempt, so that the call is not repeated."""
        clock = self._streams.clock
        outcome: CallOutcome | None = None
        losses = 0

        async def attempt() -> State | None:
            nonlocal outcome, losses
            stream = None
            if outcome is None:
                holding.give_back(holding.size)  # of the attempt before
            try:
                if (opened := await open_stream()) is None:
                    return None
                stream, frame = opened
                if outcome:
                    stream.keep(outcome)
                await Execution(
                    stream, frame, self, self._tools, self._admission, self._loops, self._decisions
                ).advance()
                return stream.state
            except (ConflictError, LookAgainError, UnavailableError) as error:
                outcome = stream.call_outcome if stream else outcome
                if isinstance(error, ConflictError) and error.write.turn is Turn.RECORD:
                    losses += 1
                    if pause_ms := pause_after_losses_ms(losses, clock.random.random()):
                        await clock.sleep_until(clock.now_ms() + pause_ms)
                if outcome is None or not isinstance(error, UnavailableError):
                    raise
                await clock.sleep_until(clock.now_ms() + OUTAGE_PAUSE_MS)
                raise LookAgainError from error  # giving up would repeat the call

        return retry_conflicts(attempt)


def _abandoned(state: State, now: int) -> Ended:
    """The end of a synchronous batch whose request has died. It has no time left, for `on_cancel` either."""
    open_action = next((action.name for action in state.actions.values() if not action.finished_at), None)
    failure = Failure(open_action, "timeout: the request that ran this batch did not finish it in time", OUT_OF_TIME)
    if state.cancelling:
        return Ended(now, Status.CANCELLED, failure, state.cancelling.reason)
    return Ended(now, Status.ERROR, failure)
