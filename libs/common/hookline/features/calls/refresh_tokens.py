"""Keeps each refresh token's successor, so that none is used twice: many providers then revoke them all.

One process refreshes at a time, under a lease. The others take the access token that it stores.
"""

import contextlib
import hashlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from sqlalchemy import ColumnElement, select, update

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.adapters.vault import SealError, Vault
from hookline.core.journal.outages import through_outages
from hookline.features.calls.oauth import Credentials, Token, read_token
from hookline.features.calls.tables import refresh_tokens
from hookline.model.values import Json, dump_json

REFRESH_TIMEOUT_S = 30
LEASE_MS = 1000 * (REFRESH_TIMEOUT_S + 15)
LOOK_AGAIN_MS = 100

_INSERT = Bulk(list(refresh_tokens.c), lambda given: given.insert_into(refresh_tokens).on_conflict_do_nothing())


class _Stored(NamedTuple):
    refresh_token: str
    asked_with: str = ""  # the digest of the credentials that got the access token
    access_token: str = ""
    renew_at_ms: int = 0


class RefreshTokens:
    def __init__(self, database: Database, vault: Vault, clock: Clock) -> None:
        self._database = database
        self._vault = vault
        self._clock = clock

    async def access_token(
        self, credentials: Credentials, stale: str | None, refresh: Callable[[str], Awaitable[Json]]
    ) -> Token:
        """A token other than `stale`. `refresh` takes a refresh token, and gives the provider's answer."""
        tenant, seed, asked_with = credentials.tenant, _digest(credentials.refresh_token), _digest(list(credentials))
        while True:
            version, stored = await self._read(tenant, seed, credentials.refresh_token)
            now = self._clock.now_ms()
            if stored.asked_with == asked_with and stored.access_token != stale and now < stored.renew_at_ms:
                return Token(stored.access_token, stored.renew_at_ms)
            is_free = refresh_tokens.c.leased_until < now
            if await self._update(tenant, seed, version, is_free, leased_until=now + LEASE_MS):
                break
            await self._clock.sleep_until(now + LOOK_AGAIN_MS)
        try:
            answer = await refresh(stored.refresh_token)
            successor = answer.get("refresh_token") if isinstance(answer, dict) else None
            stored = _Stored(successor if successor and isinstance(successor, str) else stored.refresh_token)
            token = read_token(answer, now)
            stored = _Stored(stored.refresh_token, asked_with, *token)
            return token
        finally:
            await self._store(tenant, seed, version, stored)

    async def reseal(self, tenant: str) -> None:
        """Encrypts the tenant's tokens with the current key. One that no known key opens is left as it is."""
        query = select(refresh_tokens.c.seed, refresh_tokens.c.version, refresh_tokens.c.sealed)
        for seed, version, sealed in await self._database.run(query, tenant):
            if not self._vault.is_current(sealed):
                with contextlib.suppress(SealError):
                    await self._update(
                        tenant, seed, version, sealed=self._vault.seal(tenant, self._vault.open(tenant, sealed))
                    )

    async def _read(self, tenant: str, seed: str, first: str) -> tuple[int, _Stored]:
        query = select(refresh_tokens.c.version, refresh_tokens.c.sealed).where(refresh_tokens.c.seed == seed)
        while not (rows := await self._database.run(query, tenant)):
            async with self._database.transaction() as connection:
                await connection.bulk(_INSERT, [(tenant, seed, 1, 0, self._vault.seal(tenant, list(_Stored(first))))])
        [(version, sealed)] = rows
        return version, _Stored(*self._vault.open(tenant, sealed))

    async def _store(self, tenant: str, seed: str, version: int, stored: _Stored) -> None:
        """It waits out an outage of the database, since this process has the only copy of the new token."""
        sealed = self._vault.seal(tenant, list(stored))
        store = partial(self._update, tenant, seed, version, version=version + 1, leased_until=0, sealed=sealed)
        await through_outages(self._clock, store)

    async def _update(self, tenant: str, seed: str, was: int, *also: ColumnElement[bool], **values: object) -> bool:
        own = update(refresh_tokens).where(refresh_tokens.c.seed == seed, refresh_tokens.c.version == was, *also)
        return bool(await self._database.run(own.values(values).returning(refresh_tokens.c.seed), tenant))


def _digest(value: Json) -> str:
    return hashlib.sha256(dump_json(value).encode()).hexdigest()
