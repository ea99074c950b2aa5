"""Runs a job as a test says, and answers it from the test's canned responses."""

from collections import Counter, deque
from datetime import datetime
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from hookline.adapters.http.bodies import parse_form
from hookline.adapters.http.exchange import Request, RequestError, Response, Silence
from hookline.adapters.settings import Settings
from hookline.core.actions.outcomes import ActionError, Done, Outcome, Wait
from hookline.core.streams.stream import Stream
from hookline.dry_runs.budget import Halt
from hookline.dry_runs.clock import DryClock
from hookline.dry_runs.definitions import Definitions
from hookline.dry_runs.dry_run import Call, DryRun
from hookline.dry_runs.effects import ActionRef, Effect, reply_effect
from hookline.dry_runs.groups import match_group
from hookline.dry_runs.memory import ScratchDatabase, ScratchFiles
from hookline.dry_runs.services import asking_a_person
from hookline.dry_runs.testing.format import CannedResponse, JobTest
from hookline.dry_runs.testing.given import (
    ACTOR,
    ReadFile,
    at,
    content_of,
    given_event,
    given_members,
    headers_and_text,
    later_events,
    store_given,
)
from hookline.dry_runs.triggers import as_received_by
from hookline.engine.state import State
from hookline.engine.verdicts import verdict_of
from hookline.features.agents.rules import check_result
from hookline.model.entries import Failure, Resumed, Status
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import InvalidError
from hookline.model.events import Event
from hookline.model.job import JobVersion
from hookline.model.kinds import AGENT
from hookline.model.labels import Labels
from hookline.model.times import to_ms
from hookline.model.values import Json, JsonObject
from hookline.model.waiting import ForEvent

_LISTS = {"request": "requests", "mail": "mail", "write": "writes", "file": "files", "event": "emitted"}


class ScriptedRun(DryRun):
    """Gives the test's event to the tested job only. Jobs that this one starts run too."""

    def __init__(
        self,
        settings: Settings,
        definitions: Definitions,
        database: ScratchDatabase,
        test: JobTest,
        read_file: ReadFile,
    ) -> None:
        start_ms = to_ms(datetime.fromisoformat(test.now))
        super().__init__(settings, definitions, DryClock(start_ms, "test", ids_in_order=True), database, ScratchFiles())
        self._definitions = definitions
        self._test = test
        self._read_file = read_file
        self._end_ms = None if test.wait is None else start_ms + 1000 * test.wait
        self._used = Counter[int]()
        self._approvals = list(test.approvals)
        self._events = deque(later_events(test, self.runtime, self.catalog.name))
        self._bodies = []
        for index, canned in enumerate(test.responses):
            with at(f"responses.{index}"):
                self._bodies.append(content_of(canned, read_file))

    async def run(self, job: str) -> JsonObject:
        """All that happened, in the form of `expect`. After a halt, the effects up to it."""
        actual: JsonObject = {}
        async with self.running():
            saved = await self._definitions.watched(job)
            await store_given(self._test, self.runtime, self.catalog, self._read_file)
            event = await given_event(self._test, saved.job, self.runtime, self.catalog, self._read_file)
            while self._events and self._events[0].at < event.at:
                await self.bring(self._events.popleft())
            start = self._run_schedule if saved.job.trigger.type == "schedule" else self._run_event
            actual = await start(saved, event)
            actual["batches"] = [self._as_listed((await self.stream(batch)).state) for batch in self.batches]
        for kind, name in _LISTS.items():
            actual[name] = [_as_expected(effect) for effect in self.effects if effect.kind == kind]
        return actual

    async def _run_event(self, saved: JobVersion, given: Event) -> JsonObject:
        members = await given_members(self._test, saved.job, self.runtime, self.catalog, self._read_file)
        events = [got for each in (given, *members) if (got := as_received_by(saved.job.name, self.catalog, each))]
        if not events:
            return {"matched": False, "reason": "the trigger does not fit"}
        event = events[0]
        match, batch = await match_group(self.runtime.streams, self.catalog, events, saved)
        if batch is None:
            reply = {"reply": {"status": 204 if saved.job.synchronous else 202}} if event.request else {}
            verdict = {"verdict": {"status": "accepted"}} if saved.job.is_before else {}
            return {"matched": False, "reason": match.reason} | _labelled(match.labels) | reply | verdict
        state = await self.run_batch(batch, saved)
        actual = {"matched": True, "status": state.status.value, "error": _error(state.error), "reason": state.reason}
        if saved.job.is_before and (decided := verdict_of(state)):
            actual["verdict"] = {"status": decided.status, "reason": decided.reason, "redirect": decided.redirect}
        if event.request:
            own = reply_effect(ActionRef(), state, self.runtime.vault) if saved.job.synchronous else None
            status = 202 if not saved.job.synchronous else 200 if state.status is Status.SUCCESS else 500
            actual["reply"] = own.real if own else {"status": status}
        return actual | self._of_actions(state)

    async def _run_schedule(self, saved: JobVersion, event: Event) -> JsonObject:
        """The status is the run's, and the actions are those of its first batch."""
        started = await self.runtime.run_starter.start(saved, event)
        await self.runtime.journal.commit(started.writes)
        await self.settle()
        run = await self.runtime.runs.get(event.tenant, started.id)
        assert run
        states = [(await self.stream(batch)).state for batch in self.batches]
        error = (
            Failure(None, run.error, run.diagnosis)
            if run.error
            else next((each.error for each in states if each.error), None)
        )
        actual = {"matched": True, "status": run.status.value, "error": _error(error), "reason": run.reason}
        return actual | (self._of_actions(states[0]) if states else {})

    def _of_actions(self, state: State) -> JsonObject:
        results = state.results
        return {
            "actions": {name: action.status.value for name, action in results.items()},
            "results": {name: self.catalog.reveal(each.result, each.sealed) for name, each in results.items()},
        } | self._labels_and_output(state)

    def _labels_and_output(self, state: State) -> JsonObject:
        output = self.catalog.reveal(state.output, state.sealed_output)
        return _labelled(state.batch.labels) | ({} if output is None else {"output": output})

    def _as_listed(self, state: State) -> JsonObject:
        event = state.batch.event
        data = self.catalog.reveal(event.payload, event.sealed)
        listed = {"job": state.batch.job, "status": state.status.value, "error": _error(state.error), "data": data}
        return listed | self._labels_and_output(state)

    async def respond(self, call: Call, effect: Effect, request: Request) -> Response:
        index = self._next(call.action.name, request)
        if index is None:
            raise _unanswered(call, f"{request.method} {request.url:.300}", "status: 200")
        return self._response(index, call, request)

    async def token(self, call: Call, request: Request) -> Response:
        index = self._next(None, request)
        return await super().token(call, request) if index is None else self._response(index, call, request)

    async def outcome(self, call: Call, effect: Effect) -> Outcome:
        name = call.action.name
        if (index := self._next(name, None)) is None:
            raise _unanswered(call, f"the {call.action.type} call", "result: ...")
        canned = self._test.responses[index]
        if canned.model_fields_set.isdisjoint({"result", "error", "escalate"}):
            raise Halt(f"responses.{index} must give a result or an error: {name!r} is not an HTTP request", name)
        if canned.error is not None:
            usual = ErrorCode.AGENT if call.action.type == "ai_agent" else ErrorCode.FAILED
            raise ActionError(canned.error, code=canned.code or usual)
        if call.action.type != "ai_agent":
            return Done(canned.result)
        agent = self.catalog.find(AGENT, call.logged["agent"])
        assert agent, "the action found it before it called"
        usage = {"input_tokens": None, "output_tokens": None}
        if canned.escalate is not None:
            if not agent.escalate:
                raise Halt(f"agent {agent.name!r} cannot hand over: it lacks escalate: true", name)
            timeout_s = await call.context.number("escalation_timeout", dict(call.action)["escalation_timeout"])
            reason = f"agent {agent.name!r} handed over: {canned.escalate}"
            return Wait(call.context.now_ms() + 1000 * timeout_s, reason, for_person=True, result={"usage": usage})
        try:
            await check_result(agent, canned.result)
        except InvalidError as error:
            raise ActionError(
                f"agent {agent.name!r}: the answer does not fit output_schema: {error}", code=ErrorCode.AGENT
            ) from None
        return Done({"result": canned.result, "usage": usage, "escalated": False})

    async def person(self, stream: Stream, action: str) -> Resumed | None:
        if (given := next((each for each in self._approvals if each.action == action), None)) is None:
            return None
        self._approvals.remove(given)
        now = self.runtime.clock.now_ms()
        return Resumed(now, action, given.approved, given.by or ACTOR, given.data, given.comment)

    async def interrupt(self, until_ms: int | None) -> bool:
        if not self._events or any(end and end < self._events[0].at for end in (until_ms, self._end_ms)):
            return False
        self.runtime.clock.move_to(self._events[0].at)
        await self.bring(self._events.popleft())
        return True

    async def waits_for(self, at_ms: int, stream: Stream | None) -> bool:
        """Unless the test sets `wait`, the clock skips delays and backoff, and goes on to its last event.

        It stops at an approval, a wait for an event or a deferral.
        """
        if self._end_ms is not None:
            return at_ms <= self._end_ms
        if stream is None or self._events:
            return True
        state = stream.state
        return not (asking_a_person(state) or isinstance(state.awaited, ForEvent) or state.verdict)

    def _next(self, action: str | None, request: Request | None) -> int | None:
        """The index of the canned response to give. Those that fit are used in order, and the last one repeats."""
        responses = self._test.responses
        fitting = [index for index, canned in enumerate(responses) if _fits(canned, action, request)]
        if not fitting:
            return None
        index = next((index for index in fitting if self._used[index] < responses[index].times), fitting[-1])
        self._used[index] += 1
        return index

    def _response(self, index: int, call: Call, request: Request) -> Response:
        canned = self._test.responses[index]
        if not canned.model_fields_set.isdisjoint({"result", "escalate"}):
            raise Halt(f"responses.{index} answers an HTTP request, so give json or body", call.action.name)
        if canned.error is not None:
            raise RequestError(
                f"the request to {urlsplit(request.url).hostname} failed: {canned.error}",
                retryable=True,
                diagnosis=Diagnosis(canned.code or ErrorCode.CONNECTION),
                silence=Silence.UNANSWERED
                if canned.code in (ErrorCode.TIMEOUT, ErrorCode.BAD_RESPONSE)
                else Silence.UNSENT,
            )
        headers, text = headers_and_text(canned)
        return Response(
            canned.status, headers, self._bodies[index] or text.encode(errors="backslashreplace"), request.url
        )


def _fits(canned: CannedResponse, action: str | None, request: Request | None) -> bool:
    if canned.action not in (None, action):
        return False
    if request is None:
        return canned.action is not None
    if canned.method is not None and canned.method.upper() != request.method:
        return False
    if canned.url is None:
        return True
    if action is None:  # for a token, which a pattern for a whole host is not meant to answer
        return canned.url == request.url
    pattern = canned.url.replace("[", "[[]").replace("?", "[?]")  # only * is a wildcard
    return fnmatchcase(request.url if "?" in canned.url else request.url.partition("?")[0], pattern)


def _unanswered(call: Call, what: str, answer: str) -> Halt:
    name = call.action.name
    return Halt(f"nothing answers {what} of action {name!r}; add {{action: {name}, {answer}}} to responses", name)


def _as_expected(effect: Effect) -> JsonObject:
    query = parse_form(urlsplit(effect.real["url"]).query) if "url" in effect.real else None
    return (
        {"job": effect.made_by.job, "action": effect.made_by.action} | effect.real | ({"query": query} if query else {})
    )


def _labelled(labels: Labels) -> JsonObject:
    return {"labels": labels} if labels else {}


def _error(error: Failure | None) -> Json:
    return error.as_shown() if error else None
