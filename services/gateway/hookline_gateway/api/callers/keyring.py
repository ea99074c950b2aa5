"""Looks up the API key of a request, with a short cache."""

import hmac
from typing import Literal

from pydantic import SecretStr

from hookline.adapters.clock import Clock
from hookline.core.tenants.tenants import ApiKey, Tenants, digest_of
from hookline.model.errors import HooklineError
from hookline.model.tenant import KeyScope
from hookline.sharing.cache import FairCache
from hookline_gateway.api.callers.visits import wait_as_stranger

TRUST_MS = 1_000  # so that a deleted key stops working within 2 s
KEY_BYTES = 600
KEYS_BYTES = 50_000 * KEY_BYTES


class UnauthorizedError(HooklineError):
    pass


class ForbiddenError(HooklineError):
    def __init__(self, key: ApiKey | None, least_scope: KeyScope | Literal["operator"]) -> None:
        """`key` is None for the operator's."""
        has = "the key is the operator's" if key is None else f"the key's scope is {key.scope}"
        needs = "the operator's key" if least_scope == "operator" else f"a tenant's key of scope {least_scope} at least"
        super().__init__(f"{has}, and this route needs {needs}")
        self.least_scope = least_scope


class NotPublishedError(ForbiddenError):
    def __init__(self, job: str) -> None:
        message = f"the key's scope is publish, so it may read this only if job {job!r} has publish_output: true"
        HooklineError.__init__(self, message)
        self.least_scope = "read"


class Keyring:
    def __init__(self, tenants: Tenants, clock: Clock, operator_key: SecretStr) -> None:
        self._tenants = tenants
        self._clock = clock
        self._operator = digest_of(operator_key.get_secret_value())
        self._known = FairCache[str, tuple[ApiKey, int]](KEYS_BYTES)

    async def identify(self, authorization: str | None) -> ApiKey | None:
        """A tenant's key, or None for the operator's."""
        scheme, _, secret = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            await wait_as_stranger()
            raise UnauthorizedError("the request needs the header Authorization: Bearer KEY")
        digest, now = digest_of(secret.strip()), self._clock.now_ms()
        if hmac.compare_digest(digest, self._operator):
            return None
        if (known := self._known.get(digest)) and known[1] > now:
            return known[0]
        if (key := await self._tenants.find_key(digest)) is None:
            await wait_as_stranger()
            raise UnauthorizedError("the key in the Authorization header is not known")
        self._known.put(key.tenant, digest, (key, now + TRUST_MS), KEY_BYTES)
        return key

    def forget(self, tenant: str) -> None:
        """The tenant's keys are looked up afresh at their next use."""
        self._known.remove_all_of(tenant)
