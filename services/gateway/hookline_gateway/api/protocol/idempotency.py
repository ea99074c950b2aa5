"""Commits what a request asks for. A POST repeated with the same Idempotency-Key gets the first one's answer."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, NamedTuple, cast

from fastapi import Request
from typing_extensions import TypeVar

from hookline.core.journal.once import ReplyGiven
from hookline.core.journal.writes import Write
from hookline.core.streams.conflicts import LookAgainError
from hookline.core.streams.stream import Stream
from hookline.core.streams.updating import retry_conflicts
from hookline.features.records.staging import WaitingCaller, run_followers
from hookline.model.errors import StateError
from hookline.model.ids import derived_id
from hookline.model.values import Json, dump_json, load_json
from hookline_gateway.api.callers.access import Caller
from hookline_gateway.api.protocol.exchange import Reply, reply

T = TypeVar("T", default=Json)


class Answer(NamedTuple, Generic[T]):
    status: int
    body: T | None = None  # None with a 204
    headers: dict[str, str] = {}

    def as_response(self) -> Reply[T]:
        return Reply(None, 204, self.headers) if self.body is None else reply(self.body, self.status, self.headers)


A = TypeVar("A", bound=Answer[Any] | str)


class Prepared(NamedTuple, Generic[A]):
    answer: A  # or the id of a process, whose outcome is the answer
    writes: Sequence[Write] = ()
    batches: Sequence[Stream] = ()  # new ones; those that have started run in this order before the answer


async def commit_once(caller: Caller, request: Request, prepare: Callable[[], Awaitable[Prepared[A]]]) -> A:
    """Like `change_once`, for a request that starts new work and so counts against the tenant's rate."""
    await caller.gateway.rates.spend(caller.tenant)
    return await change_once(caller, request, prepare)


async def change_once(
    caller: Caller, request: Request, prepare: Callable[[], Awaitable[Prepared[A]]], part: str | None = None
) -> A:
    """Commits the writes that `prepare` returns, with its answer.

    After a conflict it calls `prepare` again. `part` tells apart requests that share a path and a key, such as pages.
    """
    runtime = caller.runtime
    header = request.headers.get("idempotency-key") if request.method == "POST" else None
    key = derived_id(request.scope["path"], header, *([part] if part else [])) if header else None

    async def attempt() -> tuple[A, list[str]]:
        now = runtime.clock.now_ms()
        if given := await _stored_answer(caller, key):
            return cast(A, given), []
        try:
            answer, writes, batches = await prepare()
        except StateError:
            if await _stored_answer(caller, key):  # a request with the same key has just made the change
                raise LookAgainError from None
            raise
        transition = [*writes, *[write for batch in batches for write in await batch.pending()]]
        if key:
            transition.append(ReplyGiven(caller.tenant, key, now, dump_json(answer)))
        if transition:
            await runtime.journal.commit(transition)
        return answer, [batch.id for batch in batches if batch.state.attended]

    answer, started = await retry_conflicts(attempt)
    await run_followers(caller.gateway.runner, caller.tenant, started, WaitingCaller(attended=True))
    return answer


async def _stored_answer(caller: Caller, key: str | None) -> Answer | str | None:
    since = caller.runtime.clock.now_ms() - ReplyGiven.window_ms
    if not (key and (given := await ReplyGiven.find(caller.runtime.database, caller.tenant, key, since))):
        return None
    first = load_json(given)
    return first if isinstance(first, str) else Answer(*first)
