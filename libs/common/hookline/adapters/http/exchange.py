"""A job's request, its response, and the ways in which an attempt fails."""

from collections.abc import AsyncIterator, Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from hookline.adapters.http.tls import Tls
from hookline.adapters.http.urls import Target
from hookline.model.error_codes import Diagnosis
from hookline.model.errors import HooklineError
from hookline.model.values import JsonObject


class Streamed(NamedTuple):
    """A body that is read as it is sent, and read again for each redirect."""

    size: int
    chunks: Callable[[], AsyncIterator[bytes]]
    described: JsonObject  # what it holds, under the setting that gave it


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | Streamed | None
    within: Target | None = None  # a connection's URL, which no redirect may leave
    tls: Tls | None = None


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # lower-case names; repeats are joined with ", "
    body: bytes
    url: str  # after redirects, without credentials


class FullResponse(Response):
    """A subclass, since extensions may unpack a `Response`."""

    cookies: Sequence[str] = ()  # each `Set-Cookie` from the request's origin, those of redirects too
    is_of_later_request: bool = False  # the job's own was taken, and a redirect then asked for a GET


class Silence(Enum):
    """How far a request came that got no answer."""

    UNSENT = auto()
    UNANSWERED = auto()  # it may have had its effect


class RequestError(HooklineError):
    """An attempt that got no usable response. The message shows no more of the request than its host."""

    def __init__(
        self, message: str, *, retryable: bool, diagnosis: Diagnosis | None = None, silence: Silence | None = None
    ) -> None:
        super().__init__(message, diagnosis=diagnosis)
        self.retryable = retryable
        self.silence = silence
