"""What a stream records when it has no action left: its end, or when it is to be tried again."""

from hookline.adapters.vault import Vault
from hookline.core.runner.decisions import Decisions
from hookline.core.runner.last_values import with_element_values, with_output
from hookline.core.streams.frame import Frame
from hookline.core.streams.stream import Stream
from hookline.engine.decide import End
from hookline.engine.retry import actions_to_redo, backoff_ms
from hookline.engine.verdicts import forgotten_next_round, last_round_at, within_limits
from hookline.language.templates import Renderer
from hookline.model.entries import Deferred, Ended, Failure, Retried, Status, Verdict
from hookline.model.error_codes import Diagnosis, ErrorCode

NOT_WRITTEN = Diagnosis(ErrorCode.REJECTED)


class Ending:
    def __init__(self, stream: Stream, frame: Frame, render: Renderer, vault: Vault, decisions: Decisions) -> None:
        self._stream = stream
        self._frame = frame
        self._render = render
        self._vault = vault
        self._decisions = decisions
        self._clock = stream.store.clock

    async def record(self, end: End, deadline: int | None) -> None:
        stream, state, rules, now = self._stream, self._stream.state, self._frame.element_rules, self._clock.now_ms()
        if not rules and (cause := await self._why_write_fails(end)):
            failure = end.error or Failure(None, f"the write was not made: {cause}", NOT_WRITTEN)
            stream.record(Ended(now, Status.ERROR, failure, cause, verdict=Verdict("rejected", cause)))
            return
        if end.verdict and not rules:
            await self._record_verdict(end, within_limits(end.verdict, state, now))
            return
        if rules and end.by_failure and state.retries < rules.retries:
            retry_at = now + backoff_ms(state.retries + 1, self._clock.random.random())
            if deadline is None or retry_at < deadline:
                redo = actions_to_redo(self._frame.plan, state)
                stream.record(Retried(now, state.job_version, state.round, redo, retry_at))
                return
        await self._record_end(Ended(now, end.status, end.error, end.reason, verdict=end.verdict))

    async def _record_end(self, ended: Ended) -> None:
        frame, rules = self._frame, self._frame.element_rules
        if ended.status is Status.SUCCESS and rules and not ended.verdict:
            ended = await with_element_values(ended, rules, self._render, frame.catalog, self._vault)
        elif ended.status is Status.SUCCESS and not rules and frame.job.output is not None:
            ended = await with_output(ended, frame.job.output, self._render, frame.catalog, self._vault)
        self._stream.record(ended)

    async def _why_write_fails(self, end: End) -> str | None:
        """Why a held write can no longer be made, if this before job is about to accept it."""
        state = self._stream.state
        if state.attended or not (process_id := state.batch.event.process):
            return None
        accepts = end.verdict.status == "accepted" if end.verdict else end.status is not Status.ERROR
        return await self._decisions.why_not_made(self._stream.tenant, process_id) if accepts else None

    async def _record_verdict(self, end: End, verdict: Verdict) -> None:
        state, now = self._stream.state, self._clock.now_ms()
        if verdict.status == "deferred":
            retry_at = min(now + 1000 * (verdict.retry_after_s or 0), last_round_at(state))
            redo = forgotten_next_round(self._frame.job.actions_by_name, state)
            self._stream.record(Deferred(now, verdict, retry_at, redo))
        else:
            await self._record_end(Ended(now, end.status, end.error, verdict.reason, verdict=verdict))
