"""Writes one group of transitions in one transaction."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Connection, Database, RowsMissedError, UnknownCommitError
from hookline.adapters.database.places import Reserve, reserved
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.receipts import Receipts
from hookline.core.journal.writes import Group, OutboxRow, Write
from hookline.model.errors import UnavailableError

ASK_AGAIN_S = 0.2
IN_STEPS_FOR_MS = 5_000  # after a lost guard. More are likely, and each would be an error in PostgreSQL's log


class GuardsLostError(Exception):
    def __init__(self, writes: Sequence[Write]) -> None:
        self.lost = {id(write) for write in writes}


@dataclass
class Committer:
    """Makes one transaction at a time, on a reserved connection."""

    database: Database
    clock: Clock
    reserve: Reserve
    time_limits_ms: dict[str, int]  # by the names of PostgreSQL's settings
    on_outage: Callable[[UnavailableError], None]  # called again and again while a commit's outcome is unknown
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self._receipts = Receipts(self.database)
        self.in_steps_until = 0

    async def write(self, writes: list[Write]) -> list[OutboxRow]:
        """Commit all of the writes, and return the rows to send at once. After any error, none has been written."""
        async with self._turn:
            with reserved(self.reserve):
                return await self._write(writes)

    async def _write(self, writes: list[Write]) -> list[OutboxRow]:
        """Most groups need no answers and lose no guard. One that does lose is written in steps, to learn which."""
        kinds = {type(write) for write in writes}
        if self.clock.now_ms() >= self.in_steps_until and all(kind.fits_one_statement(self.database) for kind in kinds):
            try:
                return await self._write_at_once(writes)
            except RowsMissedError:
                self.in_steps_until = self.clock.now_ms() + IN_STEPS_FOR_MS
        return await self._write_in_steps(writes)

    async def _write_at_once(self, writes: list[Write]) -> list[OutboxRow]:
        await _apply(group := Group(None, self.clock), writes)
        async with self._with_receipt() as receipt:
            self._receipts.write(group, receipt)
            sent = await self.database.write_at_once(group.guarded, group.sending, group.closing, **self.time_limits_ms)
            group.to_send += map(OutboxRow._make, sent)  # if the answer is lost, the sweeper finds them
        return group.to_send

    async def _write_in_steps(self, writes: list[Write]) -> list[OutboxRow]:
        transaction = self.database.transaction(ALL_TENANTS, **self.time_limits_ms)
        async with self._with_receipt() as receipt, transaction as connection:
            await _apply(group := Group(connection, self.clock), writes)
            self._receipts.write(group, receipt)
            await connection.write_together(group.closing)
        return group.to_send

    @asynccontextmanager
    async def _with_receipt(self) -> AsyncIterator[str]:
        """If the block's commit has an unknown outcome, the block fails only if the receipt is not there."""
        receipt = self.clock.new_id()
        try:
            yield receipt
        except UnknownCommitError:
            if not await self._was_committed(receipt):
                raise
        self._receipts.note_committed(receipt)

    async def _was_committed(self, receipt: str) -> bool:
        """Ask until the database answers."""
        while True:
            try:
                return await self._receipts.is_committed(receipt)
            except UnavailableError as error:
                self.on_outage(error)
            await asyncio.sleep(ASK_AGAIN_S)


async def write_beside(connection: Connection, clock: Clock, writes: Sequence[Write]) -> None:
    """Adds writes that have no guard and send nothing to a transaction that is not the journal's."""
    group = Group(connection, clock)
    await _apply(group, list(writes))
    if group.closing:
        await connection.write_together(group.closing)


async def _apply(group: Group, writes: list[Write]) -> None:
    """Apply the writes a class at a time, in the order of locks: by `turn`, and then by the class's name."""
    by_class: defaultdict[type[Write], list[Write]] = defaultdict(list)
    while writes or by_class:
        for write in writes:
            by_class[type(write)].append(write)
        kind = min(by_class, key=lambda kind: (kind.turn, kind.__name__))
        if lost := list(await kind.apply(group, by_class.pop(kind))):
            raise GuardsLostError(lost)
        writes, group.consequences = group.consequences, []
