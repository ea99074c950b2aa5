"""Does the work of the dispatcher, the executor and the loop worker in one task, on a clock that jumps ahead."""

from abc import ABC, abstractmethod

from msgspec.structs import replace

from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import queue_batch
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.streams.answering import PersonsAnswer, answer_question
from hookline.core.streams.batches import start_batch
from hookline.core.streams.matching import match_jobs
from hookline.core.streams.stream import Stream
from hookline.dry_runs.budget import Budget
from hookline.dry_runs.scratch import ScratchRuntime
from hookline.engine.state import State
from hookline.model.entries import BatchCreated, Resumed, Status
from hookline.model.events import Event
from hookline.model.job import JobVersion
from hookline.model.messages import ElementRange, Message, PermitDue, RunDue, Wake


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

    async def stream(self, stream_id: str) -> Stream:
        stream = await Stream.load(self.runtime.streams, self.catalog.name, stream_id)
        assert stream
        return stream

    async def _next_timer(self) -> Message | None:
        while timer := self.runtime.mailbox.next_timer():
            at_ms, message = timer
            stream = await self.stream(message.stream) if isinstance(message, Wake) else None
            if stream and (answer := await self._answer_for(stream)):
                self.runtime.clock.move_to(min(answer.at, at_ms - 1))
                answer_question(stream, PersonsAnswer(answer.approved, answer.actor, answer.data, answer.comment))
                await stream.commit()
                return await self.runtime.next_message()
            if await self.waits_for(at_ms, stream):
                self.runtime.clock.move_to(at_ms)
                return message
        return None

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
            case Event():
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
