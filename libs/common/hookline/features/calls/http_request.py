from collections.abc import Iterator
from typing import Literal

from pydantic import Field, model_validator

from hookline.adapters.http.exchange import RequestError, Response
from hookline.adapters.http.responses import claims_data, read_cookies, read_response, why_unread
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done, Hold, Pause, PollAgain, TryAgain
from hookline.features.calls.attempt import try_again
from hookline.features.calls.kept_bytes import keep_bytes
from hookline.features.calls.long_retries import LongRetries
from hookline.features.calls.passage import HeldError
from hookline.features.calls.polling import Poll
from hookline.features.calls.request_settings import RequestSettings
from hookline.features.calls.sending import Sender
from hookline.model.action import Notice, Place
from hookline.model.levels import POLLING, Feature
from hookline.model.values import JsonObject
from hookline.sharing.heavy import run_sized


class HttpRequest(ActionType, RequestSettings):
    """Sends an HTTP request. Leaves `responseCode`, `responseHeaders`, `responseData` and `responseBody`."""

    type: Literal["http_request"]
    parse: bool = Field(default=True, description="Whether JSON and XML become `responseData`")
    poll: Poll | None = Field(default=None, description="Repeat the request until an expression holds")
    cookies: bool = Field(default=False, description="Also leave `responseCookies`. It makes the action `sensitive`")

    @model_validator(mode="before")
    @classmethod
    def _keeps_cookies_secret(cls, written: object) -> object:
        return (
            written | {"sensitive": True} if isinstance(written, dict) and written.get("cookies") is True else written
        )

    def needs(self) -> Iterator[Feature]:
        yield from self.request_needs()
        if "poll" in self.model_fields_set:
            yield POLLING

    def notices(self, place: Place) -> Iterator[Notice]:
        for header, warning in self.content_type_mismatches(self.headers):
            yield Notice("format_mismatch", f"{place.path}.headers.{header}", warning)

    async def run(self, context: ActionContext) -> Done | TryAgain | PollAgain | Hold | Pause:
        polling = await self.poll.begin(context) if self.poll else None
        sender = Sender(context, self, is_repeated=bool(polling) or isinstance(self.retries, LongRetries))
        try:
            response = await sender.send()
        except HeldError as held:
            outcome = held.outcome
            return polling.hold_within_timeout(outcome) if polling and isinstance(outcome, Hold) else outcome
        except RequestError as error:
            failures = (context.previous.failures if context.previous else 0) + 1
            retry = try_again(context, error, failures, sender.first.retries)
            return polling.within_timeout(retry) if polling else retry
        result, masked, cause = await run_sized(len(response.body), self._read, context, response)
        if cause:
            context.warn("responseData is null: the response " + ("could not be read" if self.sensitive else cause))
        if polling and (again := await polling.again_unless_done(result, self.sensitive or masked is not result)):
            return again
        return Done(result, None if masked is result else masked, content=await keep_bytes(context, response, result))

    def _read(self, context: ActionContext, response: Response) -> tuple[JsonObject, JsonObject, str | None]:
        """The result, the same with secrets masked, and why it has no data if it should have."""
        result = read_response(response, self.parse, context.limits)
        if self.cookies:
            result["responseCookies"] = read_cookies(response)
        cause = why_unread(result, context.limits) if self.parse and claims_data(result) else None
        return result, context.catalog.masked(result, context.secrets), cause
