"""Access tokens by the client credentials grant and the refresh grant of RFC 6749."""

import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

from hookline.adapters.http.exchange import Request, RequestError
from hookline.adapters.http.tls import Tls
from hookline.adapters.http.urls import parse_url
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
    params: tuple[tuple[str, str], ...] = ()
    is_in_body: bool = False  # the client's id and secret
    refresh_token: str = ""  # the first one
    tls: Tls | None = None

    @property
    def pair(self) -> str:
        return basic_pair(
            *(quote_plus(part, errors="backslashreplace") for part in (self.client_id, self.client_secret))
        )

    def token_request(self, refresh_token: str = "") -> Request:
        form = {"grant_type": "refresh_token" if refresh_token else "client_credentials"}
        form |= {name: value for name, value in (("refresh_token", refresh_token), ("scope", self.scope)) if value}
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        if self.is_in_body:
            form |= {"client_id": self.client_id} | (
                {"client_secret": self.client_secret} if self.client_secret else {}
            )
        else:
            headers["Authorization"] = f"Basic {self.pair}"
        body = urlencode([*form.items(), *self.params], errors="backslashreplace").encode()
        # A redirect to another origin loses its headers, but would keep a secret in its body.
        is_confined = self.is_in_body or refresh_token or self.tls
        within = parse_url(parse_url(self.token_url).origin) if is_confined else None
        return Request("POST", self.token_url, headers, body, within, self.tls)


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

    async def get(self, credentials: Credentials, now_ms: int, fetch: Callable[[str | None], Awaitable[Token]]) -> str:
        """`fetch` is given the token that will no longer do, if there is one."""
        if (token := self._tokens.get(credentials)) and now_ms < token.renew_at_ms:
            return token.value
        renew = partial(fetch, token.value if token else None)
        return (await self._fetches.run(credentials, partial(self._fetch, credentials, renew))).value

    def forget(self, credentials: Credentials, refused: str) -> None:
        """A token that another caller has fetched meanwhile stays."""
        if (token := self._tokens.get(credentials)) and token.value == refused:
            self._put(credentials, Token(refused, 0))

    async def _fetch(self, credentials: Credentials, fetch: Callable[[], Awaitable[Token]]) -> Token:
        self._put(credentials, token := await fetch())
        return token

    def _put(self, credentials: Credentials, token: Token) -> None:
        self._tokens.put(credentials.tenant, credentials, token, ENTRY_BYTES + len(token.value) + len(str(credentials)))
