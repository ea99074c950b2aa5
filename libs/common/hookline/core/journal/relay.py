"""Carries claimed outbox rows to the bus, and then deletes them."""

import asyncio
import contextlib
from collections import deque

import structlog

from hookline.adapters.bus.interface import Bus, Outgoing
from hookline.adapters.database.database import Database
from hookline.adapters.database.places import Reserve, reserved
from hookline.core.journal import outbox
from hookline.core.journal.writes import OutboxRow
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic
from hookline.sharing.serving import for_everyone

MOST_QUEUED_BYTES = 32 << 20
MOST_ROWS_AT_ONCE = 2_000
DELETE_EVERY_S = 0.25

logger = structlog.get_logger()


class Relay:
    """Whatever it drops or fails to send is still a row, which the sweeper finds when the claim lapses."""

    def __init__(self, database: Database, bus: Bus) -> None:
        self._database = database
        self._bus = bus
        self._queue: deque[OutboxRow] = deque()
        self._queued_bytes = 0
        self._sent: list[tuple[str, int]] = []
        self._sender: asyncio.Task[None] | None = None
        self._deleter: asyncio.Task[None] | None = None

    def send_soon(self, rows: list[OutboxRow]) -> None:
        if not rows or self._queued_bytes > MOST_QUEUED_BYTES:
            return
        self._queue += rows
        self._queued_bytes += sum(len(row.body) for row in rows)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_queue(), context=for_everyone())

    async def send(self, rows: list[OutboxRow]) -> None:
        await self._bus.publish([Outgoing(Topic(row.topic), row.body.encode(), row.key) for row in rows])
        self._sent += [(row.id, row.due_at) for row in rows]
        if self._deleter is None or self._deleter.done():
            self._deleter = asyncio.create_task(self._delete_sent(), context=for_everyone())

    async def close(self) -> None:
        """Send and delete the queued rows, so that none waits for its claim to lapse or goes out twice."""
        if self._sender:
            await self._sender
        if self._deleter:
            await self._deleter

    async def _send_queue(self) -> None:
        while self._queue:
            rows = [self._queue.popleft() for _ in range(min(len(self._queue), MOST_ROWS_AT_ONCE))]
            self._queued_bytes -= sum(len(row.body) for row in rows)
            try:
                await self.send(rows)
            except UnavailableError as error:
                logger.warning("outbox.left_for_sweeper", rows=len(rows) + len(self._queue), reason=str(error))
                self._queue.clear()
                self._queued_bytes = 0

    async def _delete_sent(self) -> None:
        while self._sent:
            await asyncio.sleep(DELETE_EVERY_S)
            sent, self._sent = self._sent, []
            with contextlib.suppress(UnavailableError), reserved(Reserve.GROUPED):
                await outbox.delete_sent(self._database, sent)
