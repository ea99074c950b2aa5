"""Finds the recorded answer to a job's question: a call, or a query of records.

The saved job is replayed first, and notes which answer went with each question. The draft gets that answer when it
asks the same, whatever the real `now()` and `uuid()` had put into the request in the log.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from hookline.dry_runs.budget import Halt
from hookline.dry_runs.dry_run import Call
from hookline.dry_runs.effects import ActionRef
from hookline.model.ids import batch_of
from hookline.model.values import MASK, Json
from hookline_gateway.backtests.recording import Attempt, PastReader, RecordedStream


class Question(NamedTuple):
    address: str  # what an answer is taken to depend on: a request's method and URL
    whole: str


class Answer(NamedTuple):
    attempt: Attempt
    stream: RecordedStream
    asked_by: ActionRef
    question: Question


class Answers:
    """The recorded answers for one replay. For the draft's replay, `earlier` holds those of the saved job's."""

    def __init__(self, past: PastReader, batch: str, recorded: RecordedStream, earlier: "Answers | None") -> None:
        self._past = past
        self._earlier = earlier
        self._streams = {batch: recorded}
        self._given: defaultdict[Hashable, deque[Answer]] = defaultdict(deque)
        self._taken: set[int] = set()
        self._turns = Counter[Hashable]()

    def recorded(self, stream: str) -> RecordedStream | None:
        """The stream's real log, if `stream_of` has loaded it."""
        return self._streams.get(stream)

    async def stream_of(self, call: Call) -> RecordedStream:
        """The real log for the call's stream. The nth child batch of a job is paired with the nth that really ran."""
        stream, batch = call.context.stream_id, call.context.batch_id
        if batch not in self._streams:
            caller, found = call.context.event.caller, None
            if caller and (parent := self._streams.get(caller.batch)) and parent.id:
                children = await self._past.children(parent.id, call.context.job.name)
                turn = self._turn((parent.id, call.made_by.job))
                found = children[turn] if turn < len(children) else None
            self._streams[batch] = await self._past.stream(found)
        if stream not in self._streams:
            owner = self._streams[batch_of(stream)].id
            self._streams[stream] = await self._past.stream(owner and owner + stream.removeprefix(batch))
        return self._streams[stream]

    async def find(self, call: Call, question: Question, what: str, is_call: bool) -> Answer:
        """Halts the replay if there is none. A changed request gets the old one's answer only if that was a success."""
        turn = self._turn(call.made_by)
        if self._earlier and (answer := self._earlier._take(call, question)):
            if answer.question == question or not answer.attempt.error:
                return answer
            raise Halt(f"{what} has changed, and the one in the log failed", call.action.name)
        stream = await self.stream_of(call)
        attempts = (stream.calls if is_call else stream.ends)[call.action.name]
        if turn >= len(attempts) or not await self._fits(call, attempts[turn]):
            raise Halt(f"the log has no answer to {what}", call.action.name)
        answer = Answer(attempts[turn], stream, call.made_by, question)
        for key in _keys(call.made_by, question):
            self._given[key].append(answer)
        return answer

    async def _fits(self, call: Call, attempt: Attempt) -> bool:
        job = call.context.job.name
        if self._earlier is None and await self._past.is_as_saved(job, attempt.job_version, call.action.name):
            return True
        then, now = attempt.request, call.logged
        if not (isinstance(then, dict) and isinstance(now, dict)) or MASK in (now.get("url"), now.get("method")):
            return False
        if call.action.type != "http_request":
            return then == now
        if (then.get("method"), then.get("url")) != (now["method"], now.get("url")):
            return False
        return not attempt.error or _content(then) == _content(now)

    def _take(self, call: Call, question: Question) -> Answer | None:
        """The best unused answer. One given to another action is taken only if the draft has no action of that name."""
        for key in _keys(call.made_by, question):
            given = self._given.get(key, deque())
            while given and id(given[0]) in self._taken:
                given.popleft()
            if given and (
                (asker := given[0].asked_by.action) == call.action.name or asker not in call.context.job.actions_by_name
            ):
                self._taken.add(id(given[0]))
                return given[0]
        return None

    def _turn(self, key: Hashable) -> int:
        self._turns[key] += 1
        return self._turns[key] - 1


def _keys(asked_by: ActionRef, question: Question) -> Iterator[Hashable]:
    yield asked_by, question
    yield asked_by.job, asked_by.action, question  # an element that has moved
    yield asked_by, question.address
    yield asked_by.job, question  # an action that was renamed
    yield asked_by.job, asked_by.stream, question.address


def _content(request: Json) -> Json:
    headers = request.get("headers") or {}
    return request.get("body"), {name: headers[name] for name in headers.keys() - {"Idempotency-Key", "traceparent"}}
