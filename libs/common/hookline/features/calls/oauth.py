"""Access tokens by the client credentials grant of RFC 6749."""

import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

from hookline.adapters.http.client import Request, RequestError
from hookline.model.values import Json
from hookline.sharing.cache import FairCache
from hookline.sharing.single_flight import SingleFlight

TOKENS_BYTES = 32 << 20
ENTRY_BYTES = 600
ASSUMED_LIFETIME_S = 3_600
RENEWAL_MARGIN_S = 30

_HEADER_SAFE = re.compile(r"[!-~][ -~]*")
_SECONDS = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")


class Credentials(NamedTuple):
    tenant: str
    token_url: str
    client_id: str
    client_secret: str
    scope: str

    def token_request(self) -> Request:
        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        encoded = (quote_plus(part, errors="backslashreplace") for part in (self.client_id, self.client_secret))
        headers = {
            "Authorization": f"Basic {basic_pair(*encoded)}",
            "Content-Type": "application/x-www-form-urlencoded",
            "Accept": "application/json",
        }
        return Request("POST", self.token_url, headers, urlencode(form, errors="backslashreplace").encode())


class Token(NamedTuple):
    value: str
    renew_at_ms: int


def basic_pair(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode(errors="backslashreplace")).decode()


def read_token(answer: Json, now_ms: int) -> Token:
    fields = answer if isinstance(answer, dict) else {}
    if not isinstance(value := fields.get("access_token"), str) or not _HEADER_SAFE.fullmatch(value):
        raise RequestError("its answer is not JSON with a usable access_token", retryable=False)
    expires_in = str(fields.get("expires_in"))  # some servers send the number as text
    lifetime_s = float(expires_in) if _SECONDS.fullmatch(expires_in) else ASSUMED_LIFETIME_S
    return Token(value, now_ms + int(1000 * (lifetime_s - min(RENEWAL_MARGIN_S, lifetime_s / 2))))


class TokenCache:
    """Callers with the same credentials share one token, and one fetch of it."""

    def __init__(self) -> None:
        self._tokens = FairCache[Credentials, Token](TOKENS_BYTES)
        self._fetches = SingleFlight[Credentials, Token]()

    async def get(self, credentials: Credentials, now_ms: int, fetch: Callable[[], Awaitable[Token]]) -> str:
        if (token := self._tokens.get(credentials)) and now_ms < token.renew_at_ms:
            return token.value
        return (await self._fetches.run(credentials, partial(self._fetch, credentials, fetch))).value

    def forget(self, credentials: Credentials, refused: str) -> None:
        """A token that another caller has fetched meanwhile stays."""
        if (token := self._tokens.get(credentials)) and token.value == refused:
            self._tokens.remove(credentials)

    async def _fetch(self, credentials: Credentials, fetch: Callable[[], Awaitable[Token]]) -> Token:
        token = await fetch()
        size_bytes = ENTRY_BYTES + len(token.value) + sum(map(len, credentials))
        self._tokens.put(credentials.tenant, credentials, token, size_bytes)
        return token
