"""Runs a job on one past event, and answers its calls and queries from the real log."""

import base64
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hookline.adapters.http.bodies import encoding_of, media_type
from hookline.adapters.http.exchange import FullResponse, Request, RequestError, Response
from hookline.adapters.settings import Settings
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, Outcome, TryAgain, Wait
from hookline.core.journal.loose_blobs import ExpectBlob
from hookline.core.streams.stream import Stream
from hookline.dry_runs.budget import Halt
from hookline.dry_runs.clock import DryClock
from hookline.dry_runs.definitions import Definitions
from hookline.dry_runs.dry_run import Call, DryRun
from hookline.dry_runs.effects import ActionRef, Effect, reply_effect
from hookline.dry_runs.groups import match_group
from hookline.dry_runs.memory import ScratchDatabase, ScratchFiles
from hookline.dry_runs.services import asking_a_person
from hookline.engine.state import State
from hookline.features.files import NameFile, StoredFile
from hookline.features.loops.loop import LoopAction
from hookline.features.records.action_writing import SourcedAction
from hookline.features.records.create_record import CreateRecord
from hookline.features.records.upsert_record import UpsertRecord
from hookline.features.triggering.trigger_job import TriggerJob
from hookline.model.entries import ActionEnded, ActionWaiting, AttemptFailed, BatchCreated, Gathered, Resumed, Status
from hookline.model.events import Event
from hookline.model.ids import batch_of, loop_id
from hookline.model.labels import Labels
from hookline.model.masking import spellings
from hookline.model.messages import ConnectionDue, ElementRange, Message, Wake, WakesDue
from hookline.model.values import Json, dump_json
from hookline.model.waiting import ForEvent
from hookline_gateway.backtests.answers import Answer, Answers, Question
from hookline_gateway.backtests.interruptions import Interruptions
from hookline_gateway.backtests.recording import PastReader, RecordedStream
from hookline_gateway.backtests.repeats import check_repeats
from hookline_gateway.backtests.replayed_records import ReplayedRecords


class PastEvent(NamedTuple):
    """A past event, and the log of the batch that it started, which is empty if it started none."""

    event: Event
    batch: str
    recorded: RecordedStream


class Replay(DryRun):
    """Replays the job's batch and the batches that it waits for, but none that it only queues."""

    def __init__(
        self,
        settings: Settings,
        definitions: Definitions,
        database: ScratchDatabase,
        files: ScratchFiles,
        past: PastReader,
        past_event: PastEvent,
        earlier: "Replay | None",
    ) -> None:
        event, batch, recorded = past_event
        clock = DryClock(recorded.started_at or event.at, batch, ids_in_order=False)
        super().__init__(settings, definitions, clock, database, files)
        self.runtime.records = ReplayedRecords(
            self.runtime, past, event, self._query, self._had_record, self._made_record
        )
        self.answers: Answers = Answers(past, batch, recorded, earlier.answers if earlier else None)
        self.reason: str | None = None  # why the job does not run
        self.labels: Labels | None = None  # None if the trigger does not fit
        self.state: State | None = None  # the final state; None if the job does not run or the replay halts
        self._definitions = definitions
        self._past = past
        self._past_event = past_event
        self._own = {batch}
        self._interruptions = Interruptions(self, past)
        self._secret_results: dict[ActionContext, Json] = {}  # as the log shows them
        self._resumed = Counter[tuple[str, str]]()

    async def run(self, job: str, events: Sequence[Event], files: Sequence[StoredFile]) -> None:
        """`events` are those of the batch that fit the job's trigger. Only a group has several."""
        if not events:
            self.reason = "the trigger does not fit" if job in self.catalog.jobs else "the job is not saved"
            return
        async with self.running():
            saved, checked, event = await self._definitions.watched(job), True, events[0]
            group: tuple[Event, ...] = ()
            if not (event.run and event.run.as_elements):  # or each item is tested by itself
                match, made = await match_group(self.runtime.streams, self.catalog, events, saved)
                self.labels = match.labels
                if not made:
                    self.reason = match.reason
                    return
                checked, event, group = made.state.batch.checked, made.state.batch.event, made.state.group
            if files:
                await self.runtime.store([ExpectBlob(file.key) for file in files])
                await self.runtime.store([NameFile(event.tenant, file) for file in files])
            origin = BatchCreated(self.runtime.clock.now_ms(), job, saved.version, event, checked)
            batch = Stream.create(self.runtime.streams, event.tenant, self._past_event.batch, origin)
            if group:
                batch.record(Gathered(origin.at, group))
            state = await self.run_batch(batch, saved)
            for child in self.batches[1:]:
                self.effects.append(await self._start_of(child))
            if (
                event.request
                and saved.job.synchronous
                and (reply := reply_effect(ActionRef(job), state, self.runtime.vault))
            ):
                self.effects.append(reply)
            self.state = state

    async def perform(self, kind: type[ActionType], action: ActionType, context: ActionContext) -> Outcome:
        """A result that the log masks stays masked, even if the secret has changed or the action is not sensitive."""
        self._own.add(context.batch_id)
        await self._interruptions.before_action(context, self.answers.recorded(context.stream_id))
        outcome = await super().perform(kind, action, context)
        if isinstance(outcome, Wait):
            await self._note_wait(Call(action, context, ActionRef(context.job.name, context.stream_id)), outcome)
        if isinstance(action, TriggerJob) and (opened := context.state.actions.get(action.name)) and opened.child:
            if opened.result is not None:
                raise Halt("a backtest cannot wait for a scheduled job's run", action.name)
            self._own.add(opened.child)
        shown = self._secret_results.pop(context, None)
        return outcome._replace(shown=shown) if shown and isinstance(outcome, Done) else outcome

    async def _note_wait(self, call: Call, wait: Wait) -> None:
        batch = self.answers.recorded(call.context.batch_id)
        if wait.subscription or (batch and (batch.cancel or call.context.state.cancel_on)):
            own = await self.answers.stream_of(call)
            await self._interruptions.expect(call.context, wait, own, self.answers.recorded(call.context.batch_id))

    def follows(self, message: Message) -> bool:
        return isinstance(message, ElementRange | WakesDue | ConnectionDue) or (
            isinstance(message, Wake) and batch_of(message.stream) in self._own
        )

    async def run_called(self, batch: str) -> None:
        self._own.add(batch)
        await super().run_called(batch)

    async def respond(self, call: Call, effect: Effect, request: Request) -> Response:
        question = Question(f"{request.method} {request.url}", dump_json(effect.real))
        if isinstance(call.action, LoopAction):
            return await self._as_one_page(call, call.action, question, request)
        answer = await self.answers.find(call, question, "the request", is_call=True)
        await check_repeats(self._past, call.action, answer)
        attempt = answer.attempt
        if refusal := attempt.refusal:
            return Response(refusal[0], {"content-type": "text/plain; charset=utf-8"}, _utf8(refusal[1]), request.url)
        if attempt.error or not isinstance(end := attempt.end, ActionEnded):
            raise RequestError(str(attempt.error), retryable=True, diagnosis=attempt.diagnosis)
        if end.type != call.action.type:
            raise Halt("the log has no answer to the request", call.action.name)
        result = self._result(call, end)
        if end.sealed:  # an error may quote it
            call.context.secrets += spellings(result["responseBody"])
        body = base64.b64decode(self.catalog.reveal(None, end.content)) if end.content else _body_of(result)
        response = FullResponse(result["responseCode"], result["responseHeaders"], body, request.url)
        response.cookies = [f"{name}={value}" for name, value in result.get("responseCookies", {}).items()]
        return response

    async def outcome(self, call: Call, effect: Effect) -> Outcome:
        asked = dump_json([call.action.type, effect.real])
        attempt = (await self.answers.find(call, Question(asked, asked), "the call", is_call=True)).attempt
        end, later_ms = attempt.end, call.context.now_ms() - attempt.end.at
        if isinstance(end, AttemptFailed):
            return TryAgain(end.error, end.retry_at + later_ms, attempt.diagnosis)
        if isinstance(end, ActionWaiting):
            return Wait(end.until + later_ms, end.reason, end.for_person, end.result)
        if end.status is Status.ERROR:
            raise ActionError(end.error, diagnosis=end.diagnosis)
        return Done(
            self.catalog.reveal(end.result, end.sealed), end.result if end.sealed else None, end.stop, end.status
        )

    async def person(self, stream: Stream, action: str) -> Resumed | None:
        if (recorded := self.answers.recorded(stream.id)) is None or action not in recorded.waits:
            raise Halt("the log has no person's answer", action)
        self._resumed[stream.id, action] += 1
        return next(iter(recorded.answers[action][self._resumed[stream.id, action] - 1 :]), None)

    async def interrupt(self, until_ms: int | None) -> bool:
        return await self._interruptions.interrupt(until_ms)

    async def waits_for(self, at_ms: int, stream: Stream | None) -> bool:
        """An approval or a wait times out, and a deferred job begins again, only if that really happened."""
        if stream is None or (recorded := self.answers.recorded(stream.id)) is None:
            return stream is None or stream.state.verdict is None
        if action := asking_a_person(stream.state):
            return bool(recorded.ends[action])
        if isinstance(stream.state.awaited, ForEvent):
            open_actions = (name for name, each in stream.state.actions.items() if not each.finished_at)
            return bool(recorded.first_end) or any(recorded.ends[name] for name in open_actions)
        return stream.state.verdict is None or stream.state.deferrals < recorded.deferrals + bool(recorded.first_end)

    def _result(self, call: Call, end: ActionEnded) -> Json:
        if end.sealed:
            self._secret_results[call.context] = end.result
        return self.catalog.reveal(end.result, end.sealed)

    async def _query(self, asked: str) -> list[Json]:
        answer = await self.answers.find(self.call, Question(asked, asked), "the query", is_call=False)
        end = answer.attempt.end
        assert isinstance(end, ActionEnded)
        if end.type == "loop":
            return await self._items(self.call, answer)
        if end.error:
            raise ActionError(end.error, diagnosis=end.diagnosis)
        result = self._result(self.call, end)
        if end.type != self.call.action.type or end.status is not Status.SUCCESS:
            raise Halt("the log has no answer to the query", self.call.action.name)
        return list(result["records"])

    async def _had_record(self, asked: str) -> bool:
        """Whether the update or the deletion really found its record."""
        if not (self._calls and isinstance(self.call.action, SourcedAction)):
            return False
        what = "the search for a record that is not there now"
        return not (await self.answers.find(self.call, Question(asked, asked), what, is_call=False)).attempt.error

    async def _made_record(self, record_id: str) -> bool:
        """Whether the record that is about to be created or upserted was really created here, and so was not there."""
        if not (self._calls and isinstance(self.call.action, CreateRecord | UpsertRecord)):
            return False
        return record_id in (await self.answers.stream_of(self.call)).created(self.catalog.reveal)

    async def _as_one_page(self, call: Call, loop: LoopAction, question: Question, request: Request) -> Response:
        """Answers a loop's paged request with one page of all its items, since the log does not keep the pages."""
        paging = dump_json([loop.source.path, loop.source.next, loop.source.next_query, loop.source.next_json])
        question = Question(question.address + paging, question.whole + paging)
        page: Json = await self._items(call, await self.answers.find(call, question, "the request", is_call=False))
        for key in reversed(loop.source.path.split(".") if loop.source.path else []):
            page = {key: page}
        status = int(loop.source.request.accept_status.split(",")[0].replace("*", "0")) if loop.source.request else 200
        return Response(status, {"content-type": "application/json"}, dump_json(page).encode(), request.url)

    async def _items(self, call: Call, answer: Answer) -> list[Json]:
        occasion = str(answer.asked_by.action) + call.context.occasion.removeprefix(call.action.name)
        items = await self._past.items(loop_id(answer.stream.id, occasion))
        if items is None and answer.attempt.error:
            raise ActionError(answer.attempt.error, diagnosis=answer.attempt.diagnosis)
        if items is None and isinstance(end := answer.attempt.end, ActionEnded) and self._result(call, end)["total"]:
            raise Halt("the log no longer has the loop's items", call.action.name)
        if any(sealed for _, sealed in items or ()):
            raise Halt("the loop's items are secret", call.action.name)
        return [shown for shown, _ in items or ()]

    async def _start_of(self, child: str) -> Effect:
        origin = (await self.stream(child)).state.batch
        event, caller = origin.event, origin.event.caller
        made_by = ActionRef(caller.job, caller.element or caller.batch, caller.action) if caller else ActionRef()
        shown = {"job": origin.job, "data": None if event.change else event.data}  # a write is an effect of its own
        return Effect("job", made_by, shown | {"data": self.catalog.reveal(shown["data"], event.sealed)}, shown)


def _body_of(result: Json) -> bytes:
    """Parsed text that came in another charset gets a byte order mark, which outranks the label."""
    text, content_type = result["responseBody"], result["responseHeaders"].get("content-type")
    if text is None:
        return b"" if result["responseData"] is None else dump_json(result["responseData"]).encode()
    body = _utf8(text)
    is_relabelled = result["responseData"] is not None and encoding_of(media_type(content_type), body).name != "utf-8"
    return _utf8("\ufeff") + body if is_relabelled else body


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
