"""A session is the API key, encrypted in a cookie. Any gateway can read it, and it ends if the key is revoked."""

import hmac
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from hookline.adapters.clock import Clock
from hookline.adapters.vault import SealError, Vault

COOKIE = "hookline_session"
LIFETIME_S = 12 * 3_600

_SEALED_FOR = "-console"  # no tenant's name starts with a dash, so no sealed secret passes for a session


class Session(NamedTuple):
    key: str
    expires_at_ms: int

    @property
    def csrf_token(self) -> str:
        """The same after signing in again, so that a form left open for long can still be sent."""
        return hmac.new(self.key.encode(), b"console forms", "sha256").hexdigest()


class Sessions:
    def __init__(self, vault: Vault, clock: Clock) -> None:
        self._vault = vault
        self._clock = clock

    def seal(self, key: str) -> str:
        session = Session(key, self._clock.now_ms() + LIFETIME_S * 1000)
        return self._vault.seal(_SEALED_FOR, session._asdict())

    def open(self, sealed: str) -> Session | None:
        try:
            session = Session(**self._vault.open(_SEALED_FOR, sealed))
        except SealError:
            return None
        return session if self._clock.now_ms() < session.expires_at_ms else None


def is_https(request: Request) -> bool:
    # A proxy ends TLS, and the browser's Origin shows that even where the proxy says nothing.
    schemes = request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", "")
    return any(scheme.startswith("https") for scheme in schemes)


def set_cookie(request: Request, response: Response, name: str, value: str, lifetime_s: int) -> None:
    response.set_cookie(name, value, lifetime_s, path="/admin", secure=is_https(request), httponly=True, samesite="lax")


def is_cross_site(request: Request) -> bool:
    """Whether another site sent the request.

    Browsers send Sec-Fetch-Site over HTTPS and to localhost, and Origin with every POST.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
