"""Does the work of the dispatcher, the executor and the loop worker in one task, on a clock that jumps ahead."""

import contextlib
from abc import ABC, abstractmethod

from msgspec.structs import replace

from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import queue_batch
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.journal.once import EventSeen
from hookline.core.journal.writes import ConflictError
from hookline.core.streams.answering import PersonsAnswer, answer_question
from hookline.core.streams.batches import start_batch
from hookline.core.streams.matching import match_jobs
from hookline.core.streams.stream import Stream
from hookline.core.subscriptions.waking import WakeNextPage
from hookline.dry_runs.budget import Budget
from hookline.dry_runs.scratch import ScratchRuntime
from hookline.engine.state import State
from hookline.model.codec import encode
from hookline.model.entries import BatchCreated, Resumed, Status
from hookline.model.events import Dispatched, Event
from hookline.model.job import JobVersion
from hookline.model.messages import CancelDue, ConnectionDue, ElementRange, Message, PermitDue, RunDue, Wake, WakesDue


class Services(ABC):
    def __init__(self, runtime: ScratchRuntime, catalog: Catalog) -> None:
        self.runtime = runtime
        self.catalog = catalog
        self.budget = Budget()

    @abstractmethod
    async def person(self, stream: Stream, action: str) -> Resumed | None:
        """The answer to an approval or a handover, if there is one."""

    @abstractmethod
    async def waits_for(self, at_ms: int, stream: Stream | None) -> bool:
        """Whether the clock moves on to a timer."""

    @abstractmethod
    async def interrupt(self, until_ms: int | None) -> bool:
        """Lets an event or a cancel come before the next timer, if there is one. False if nothing comes."""

    def follows(self, message: Message) -> bool:
        return True

    async def run_batch(self, batch: Stream, saved: JobVersion) -> State:
        """Runs a new batch, skipping its gates, and then all that it starts."""
        await start_batch(batch, self.catalog, saved.job)
        state = await self.runtime.runner.run_new(batch, self.catalog, saved.job)
        assert state
        await self.settle()
        return state if state.has_ended else (await self.stream(batch.id)).state

    async def settle(self) -> None:
        """Does the services' work, one message at a time, until there is none."""
        while message := await self.runtime.next_message() or await self._next_timer():
            await self.budget.step()
            if self.follows(message):
                await self._handle(message)

    async def run_called(self, batch: str) -> None:
        """Does the work of a queued batch, in between the looks of the synchronous job that waits for it."""
        while message := await self.runtime.next_message():
            if self.follows(message):
                await self._handle(message)
        await self.runtime.runner.run_batch(self.catalog.name, batch, attending=False)

    async def bring(self, event: Event) -> None:
        """Brings an event to the batches that wait for it or that it cancels, now or later. It starts no job."""
        if filing := await self.runtime.watches.filing(self.catalog, event):
            assert event.id
            seen = EventSeen(event.tenant, event.id, event.at, encode(Dispatched(event, [])))
            with contextlib.suppress(ConflictError):  # it has been brought before
                await self.runtime.journal.commit([seen, *filing])

    async def cancel(self, batch: str) -> None:
        await self.runtime.batches.cancel(self.catalog.name, batch)
        self.runtime.mailbox.wake_elements(batch)

    async def stream(self, stream_id: str) -> Stream:
        stream = await Stream.load(self.runtime.streams, self.catalog.name, stream_id)
        assert stream
        return stream

    async def _next_timer(self) -> Message | None:
        mailbox = self.runtime.mailbox
        while True:
            at_ms, message = mailbox.next_timer() or (None, None)
            stream = await self.stream(message.stream) if isinstance(message, Wake) else None
            if at_ms and stream and (answer := await self._answer_for(stream)):
                mailbox.drop_next_timer()
                self.runtime.clock.move_to(min(answer.at, at_ms - 1))
                answer_question(stream, PersonsAnswer(answer.approved, answer.actor, answer.data, answer.comment))
                await stream.commit()
                return await self.runtime.next_message()
            if await self.interrupt(at_ms):
                if message := await self.runtime.next_message():
                    return message
                continue
            if at_ms is None:
                return None
            mailbox.drop_next_timer()
            if await self.waits_for(at_ms, stream):
                self.runtime.clock.move_to(at_ms)
                return message

    async def _answer_for(self, stream: Stream) -> Resumed | None:
        action = asking_a_person(stream.state)
        is_in_time = (stream.state.retry_at or 0) > self.runtime.clock.now_ms()
        return await self.person(stream, action) if action and is_in_time else None

    async def _handle(self, message: Message) -> None:
        match message:
            case Wake():
                await self.runtime.runner.wake(message)
            case ElementRange():  # one at a time, so that their effects come in order
                for index in range(message.start, message.stop):
                    await self.runtime.runner.run_range(replace(message, start=index, stop=index + 1))
            case RunDue():
                await self.runtime.run_driver.advance(message)
            case PermitDue(tenant, batch, gate, round_):
                await self.runtime.journal.commit([ChangeGate(MemberKey(tenant, batch, gate, round_))])
            case CancelDue():
                await self.runtime.batches.cancel_by_event(message)
                self.runtime.mailbox.wake_elements(message.batch)
            case ConnectionDue():
                await self.runtime.connections.look(message)
            case WakesDue():
                await self.runtime.journal.commit([WakeNextPage(message)])
            case Event():
                await self.bring(message)
                await self._dispatch(message)

    async def _dispatch(self, event: Event) -> None:
        settled = {match.job for match in event.settled}
        jobs = [saved for saved in self.catalog.triggers.fitting(event) if saved.job.name not in settled]
        for batch in (await match_jobs(self.runtime.streams, self.catalog, event, jobs))[1]:
            await queue_batch(batch, self.catalog, self.catalog.job(batch.state.batch.job).job)
            await batch.commit()


def asking_a_person(state: State) -> str | None:
    """The name of the action that waits for a person, if any does."""
    if not isinstance(state.origin, BatchCreated) or state.status is not Status.WAITING:
        return None
    return next((each.name for each in state.actions.values() if each.for_person and not each.finished_at), None)
