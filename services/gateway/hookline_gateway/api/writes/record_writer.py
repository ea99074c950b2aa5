"""Record writes that come through the API."""

from collections.abc import Callable, Coroutine

from fastapi import Request

from hookline.features.before_jobs.decision import check_decision_count, new_process
from hookline.features.records.changes import RecordWrite
from hookline.features.records.staging import WaitingCaller, Writer, check_can_store, event_of, stage
from hookline.model.process import Process, ProcessView
from hookline.model.records import Entity, Record, RecordView
from hookline_gateway.api.callers.access import Caller
from hookline_gateway.api.protocol.exchange import (
    Deferred,
    Reply,
)
from hookline_gateway.api.protocol.idempotency import Answer, Prepared, commit_once
from hookline_gateway.api.protocol.observing import trace_for
from hookline_gateway.api.protocol.preconditions import etag
from hookline_gateway.api.protocol.problems import ProblemReply, problem
from hookline_gateway.api.writes.before_jobs import await_decision, begin_decision

WriteReply = Reply[RecordView] | Deferred[ProcessView] | ProblemReply


async def write_record(
    caller: Caller, request: Request, entity: str, plan: Callable[[Entity], Coroutine[None, None, RecordWrite]]
) -> WriteReply:
    """`plan` is called again, to read afresh, if another write to the record comes first."""
    runtime = caller.runtime

    async def prepare() -> Prepared[Answer[RecordView] | str]:
        catalog = await caller.catalog()
        write = await plan(catalog.entity(entity))
        if not write.kinds:
            return Prepared(_answer(write.before, write.after, None))
        await check_can_store(runtime.records, catalog, write)
        event = event_of(
            runtime.clock, caller.tenant, write, Writer(caller.key_name, trace_for(request, caller.tenant))
        )
        if (process := new_process(runtime.clock, catalog, event, write)).jobs:
            return Prepared(process.id, await begin_decision(caller, process))
        staged = await stage(runtime.streams, catalog, write, event, WaitingCaller(attended=True))
        return Prepared(_answer(write.before, write.after, event.id), staged.writes, staged.followers)

    decisions = 0
    while isinstance(answer := await commit_once(caller, request, prepare), str):
        process = await await_decision(caller, answer)
        if process.has_waited:
            return Deferred(process.as_json(), f"/api/v1/processes/{process.id}")
        if process.status == "accepted":
            return _answer(process.before, process.after, process.event_id).as_response()
        if not process.is_stale:
            return problem(
                409, "rejected", rejection_of(process), extra={"process": process.id, "redirect": process.redirect}
            )
        check_decision_count(decisions := decisions + 1)
    return answer.as_response()


def _answer(before: Record | None, after: Record | None, event_id: str | None) -> Answer[RecordView]:
    headers = {"Hookline-Event": event_id} if event_id else {}
    if after is None:
        return Answer(204, None, headers)
    return Answer(200 if before else 201, after.as_json(), headers | etag(after.version))


def rejection_of(process: Process) -> str:
    return process.reason or "a before job rejected the write"
