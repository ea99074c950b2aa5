"""Looks up the API key of a request, with a short cache."""

import hmac
from typing import Literal

from cachetools import FIFOCache
from pydantic import SecretStr

from hookline.adapters.clock import Clock
from hookline.core.tenants.tenants import ApiKey, Tenants, digest_of
from hookline.model.errors import HooklineError
from hookline.model.tenant import KeyScope

TRUST_MS = 1_000  # so that a deleted key stops working within 2 s
MOST_KEYS = 50_000


class UnauthorizedError(HooklineError):
    pass


class ForbiddenError(HooklineError):
    def __init__(self, key: ApiKey | None, least_scope: KeyScope | Literal["operator"]) -> None:
        """`key` is None for the operator's."""
        has = "the key is the operator's" if key is None else f"the key's scope is {key.scope}"
        needs = "the operator's key" if least_scope == "operator" else f"a tenant's key of scope {least_scope} at least"
        super().__init__(f"{has}, and this route needs {needs}")
        self.least_scope = least_scope


class Keyring:
    def __init__(self, tenants: Tenants, clock: Clock, operator_key: SecretStr) -> None:
        self._tenants = tenants
        self._clock = clock
        self._operator = digest_of(operator_key.get_secret_value())
        self._known = FIFOCache[str, tuple[ApiKey, int]](MOST_KEYS)

    async def identify(self, authorization: str | None) -> ApiKey | None:
        """A tenant's key, or None for the operator's."""
        scheme, _, secret = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise UnauthorizedError("the request needs the header Authorization: Bearer KEY")
        digest, now = digest_of(secret.strip()), self._clock.now_ms()
        if hmac.compare_digest(digest, self._operator):
            return None
        if (known := self._known.get(digest)) and known[1] > now:
            return known[0]
        if (key := await self._tenants.find_key(digest)) is None:
            raise UnauthorizedError("the key in the Authorization header is not known")
        self._known[digest] = key, now + TRUST_MS
        return key

    def forget(self, tenant: str) -> None:
        """The tenant's keys are looked up afresh at their next use."""
        for digest in [digest for digest, (key, _) in self._known.items() if key.tenant == tenant]:
            del self._known[digest]
