"""Checks all that a cluster depends on, side by side, with this process's settings."""

import asyncio
from collections.abc import Awaitable, Callable

from hookline.adapters.blobs import doctor as file_store
from hookline.adapters.bus.kafka import doctor as kafka
from hookline.adapters.checkup import Checkup, fault, ok, warning
from hookline.adapters.database import doctor as database
from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import check_schema
from hookline.adapters.settings import DatabaseSettings, KafkaSettings, MailSettings, Settings
from hookline.core.journal.clocks import check_clocks
from hookline.model.errors import HooklineError
from hookline_cli.environment import S, read_settings
from hookline_mailer import doctor as mail

CLOCKS_TIMEOUT_S = 10


async def check_all() -> dict[str, list[Checkup]]:
    checks = {
        "Settings": _with(Settings, _settings),
        "PostgreSQL": _with(DatabaseSettings, database.check_up),
        "Kafka": _with(KafkaSettings, kafka.check_up),
        "File store": _with(Settings, file_store.check_up),
        "Mail": _with(MailSettings, mail.check_up),
        "Clocks": _with(DatabaseSettings, _clocks),
    }
    return dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))


async def _with(kind: type[S], check: Callable[[S], Awaitable[list[Checkup]]]) -> list[Checkup]:
    try:
        settings = read_settings(kind)
    except HooklineError as error:
        return [fault(str(error), "Run this with the settings that the services have, or correct those")]
    return await check(settings)


async def _settings(settings: Settings) -> list[Checkup]:
    found = [ok("They can be read")]
    if settings.operator_key == settings.secret_key:
        advice = "Give HOOKLINE_OPERATOR_KEY a value of its own"
        found.append(warning("Whoever has the operator's key can decrypt all secrets: it is the secret key", advice))
    if not settings.public_url:
        found.append(warning("Mail cannot have links to answer an approval", "Set HOOKLINE_PUBLIC_URL"))
    return found


async def _clocks(settings: DatabaseSettings) -> list[Checkup]:
    try:
        async with asyncio.timeout(CLOCKS_TIMEOUT_S):
            stored = Database(settings.database_url.get_secret_value(), pool=settings)
            try:
                await check_schema(stored)
                return [await check_clocks(stored)] if stored.is_postgres else []
            finally:
                await stored.close()
    except (HooklineError, TimeoutError):
        return [warning("They were not compared, since the database cannot be used", "Mend that first")]
