"""`poll`: repeats a request that was accepted, until its response is the one that the job waits for."""

from typing import Annotated, NamedTuple

from pydantic import Field

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Hold, PollAgain, TryAgain
from hookline.engine.retry import least_pause_ms
from hookline.language.templates import Secret
from hookline.model.definition import Definition
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.fields import Expression, Number, within
from hookline.model.values import JsonObject

MOST_SECONDS = 30 * 86_400
DEFAULT_EVERY_S = 10
NEVER_HELD = Diagnosis(ErrorCode.TIMEOUT, "poll.until did not hold in time")


class Poll(Definition):
    until: Expression = Field(description="An expression; it sees `responseData` and its kin")
    every: Annotated[Number, within(1, MOST_SECONDS)] = Field(
        default=DEFAULT_EVERY_S, description="Seconds between requests"
    )
    timeout: Annotated[Number, within(1, MOST_SECONDS)] = Field(default=3_600, description="Seconds, for all of them")

    async def begin(self, context: ActionContext) -> "Polling":
        """Call it before the request is prepared, which then gets this poll's own `Idempotency-Key`."""
        state, previous = context.state, context.previous
        # A retry of the batch counts its polls from 0 again, and a server must not answer those from its memory.
        context.call_name = "poll", state.round, state.retries, previous.polls if previous else 0
        every_s = await context.number("poll.every", self.every)
        timeout_s = await context.number("poll.timeout", self.timeout)
        return Polling(context, self.until, every_s, timeout_s)


class Polling(NamedTuple):
    context: ActionContext
    until: str
    every_s: int
    timeout_s: int

    async def again_unless_done(self, result: JsonObject, is_secret: bool) -> PollAgain | None:
        """The last poll is made at the timeout."""
        context, status = self.context, result["responseCode"]
        names = {name: Secret(value) for name, value in result.items()} if is_secret else result
        if await context.render.also_seeing(names).is_true("poll.until", self.until):
            return None
        now = context.now_ms()
        if now >= self._ends_at:
            raise self._timed_out(f"the last response had status {status}{self._quote(result, is_secret)}")
        at = min(now + max(1000 * self.every_s, least_pause_ms(now - self._began_at)), self._ends_at)
        if context.deadline and at >= context.deadline:
            message = (
                "timeout: poll.until does not hold, and a next poll would be past the synchronous job's time limit"
            )
            raise ActionError(message, diagnosis=NEVER_HELD)
        return PollAgain(status, at)

    def within_timeout(self, retry: TryAgain) -> TryAgain:
        if retry.at > self._ends_at:
            raise self._timed_out(f"the last request failed: {retry.error}")
        return retry

    def hold_within_timeout(self, hold: Hold) -> Hold:
        if self.context.previous is None:
            return hold._replace(until=min(hold.until, self.context.now_ms() + 1000 * self.timeout_s))
        if self.context.now_ms() >= self._ends_at:
            raise self._timed_out("the last request was still waiting for its connection")
        return hold._replace(until=min(hold.until, self._ends_at))

    @property
    def _began_at(self) -> int:
        return self.context.state.actions[self.context.action_name].started_at

    @property
    def _ends_at(self) -> int:
        return self._began_at + 1000 * self.timeout_s

    def _quote(self, result: JsonObject, is_secret: bool) -> str:
        return f": {self.context.excerpt(body)}" if (body := result["responseBody"]) and not is_secret else ""

    def _timed_out(self, last: str) -> ActionError:
        message = f"timeout: poll.until did not hold within {self.timeout_s:,} s; {last}"
        return ActionError(message, diagnosis=NEVER_HELD)
