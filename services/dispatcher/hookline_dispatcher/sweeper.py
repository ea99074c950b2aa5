"""Sends the outbox rows that are due: timers, and messages that a process committed but died before sending."""

import structlog

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.journal import outbox
from hookline.core.journal.relay import Relay
from hookline.model.errors import UnavailableError

LOOK_EVERY_MS = 250
ROWS_AT_ONCE = 500

logger = structlog.get_logger()


async def sweep_outbox(database: Database, relay: Relay, clock: Clock) -> None:
    while True:
        look_at = clock.now_ms() + LOOK_EVERY_MS
        try:
            due_at = await outbox.next_due_at(database)
            if due_at is not None and due_at > clock.now_ms():
                look_at = min(look_at, due_at)
            elif due_at is not None and (rows := await outbox.claim_due(database, clock.now_ms(), ROWS_AT_ONCE)):
                await relay.send(rows)
                continue
        except UnavailableError as error:
            logger.warning("outbox.sweep_failed", reason=str(error))
            look_at = clock.now_ms() + 4 * LOOK_EVERY_MS
        await clock.sleep_until(look_at)
