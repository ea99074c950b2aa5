"""Makes many waiting batches quickly, by copying the rows of a real one. Each copy can be woken, and then runs on."""

import asyncio
from collections.abc import Iterator
from typing import Any

from hookline.adapters.database.compression import compress, expand
from hookline.core.subscriptions.keys import filed_under
from hookline.model.ids import SHORT_ID_DIGITS
from hookline.model.watching import Watch
from meters import Database, database_of
from rig import Api, Cluster, until

TABLES = ("batches", "entries", "subscriptions", "outbox")
ORIGINAL = 987_654_321_987_654  # the real batch's number, which occurs nowhere else in its log
AT_ONCE = 20_000


class WaitingCopies:
    """Copy number N has N as its data. With a `watch` it waits for N, and otherwise as the original does."""

    def __init__(self, rig: Cluster, tenant: str, batch: str, watch: Watch | None) -> None:
        self._rig = rig
        self._tenant = tenant
        self._batch = batch
        self._watch = watch
        self._first_us = int(batch[:SHORT_ID_DIGITS], 16) + 1
        self._entropy = batch[SHORT_ID_DIGITS:]
        self.made = 0

    @classmethod
    async def of(cls, rig: Cluster, api: Api, tenant: str, job: str, watch: Watch | None = None) -> "WaitingCopies":
        batch = (await api.call("POST", f"/hooks/{job}/run", {"data": ORIGINAL}))["batch"]

        async def waits() -> bool:
            return bool((await api.call("GET", f"/batches/{batch}"))["status"] == "waiting")

        assert await until(waits, 60)
        return cls(rig, tenant, batch, watch)

    def id_of(self, number: int) -> str:
        return f"{self._first_us + number:013x}{self._entropy}"

    async def add(self, count: int) -> None:
        numbers = range(self.made, self.made + count)
        await asyncio.gather(self._add_heads_and_timers(numbers), self._add_logs_and_subscriptions(numbers))
        self.made += count

    async def _add_heads_and_timers(self, numbers: range) -> None:
        async with database_of(self._rig) as database:
            for table in ("batches", "outbox"):
                original = await database.fetchrow(f"SELECT * FROM {table} WHERE {self._own(table)}", self._batch)
                assert original
                changed = {"id": "copy", "body": "replace(body, $1, copy)"}
                values = ", ".join(changed.get(name, f'"{name}"') for name in list(original.keys()))
                insert = f"""
                    INSERT INTO {table} SELECT {values} FROM (SELECT * FROM {table} WHERE {self._own(table)}) original,
                    (SELECT lpad(to_hex(n), 13, '0') || $2 AS copy FROM generate_series($3::bigint, $4::bigint) n) ids
                """
                for piece in _pieces(numbers):
                    first, last = self._first_us + piece[0], self._first_us + piece[-1]
                    await database.execute(insert, self._batch, self._entropy, first, last)

    async def _add_logs_and_subscriptions(self, numbers: range) -> None:
        """A log is compressed, and holds the hash of what it waits for, so SQL cannot make these."""
        async with database_of(self._rig) as database:
            log = [(row["seq"], expand(row["body"])) for row in await self._rows(database, "entries")]
            [wanted] = await self._rows(database, "subscriptions")
            tenant, key, _, *rest = wanted.values()
            for piece in _pieces(numbers):
                copies = [
                    (self.id_of(n), str(n), filed_under(self._watch, [n]).key if self._watch else key) for n in piece
                ]
                entries = [
                    (tenant, batch, seq, compress(text.replace(str(ORIGINAL), number).replace(key, own_key)))
                    for batch, number, own_key in copies
                    for seq, text in log
                ]
                await database.copy_records_to_table("entries", records=entries)
                subscriptions = sorted((tenant, own_key, batch, *rest) for batch, _, own_key in copies)
                await database.copy_records_to_table("subscriptions", records=subscriptions)

    async def _rows(self, database: Database, table: str) -> list[Any]:
        return await database.fetch(f"SELECT * FROM {table} WHERE {self._own(table)}", self._batch)

    def _own(self, table: str) -> str:
        column = "id" if table in ("batches", "outbox") else "stream"
        return f"tenant = '{self._tenant}' AND {column} = $1"


def _pieces(numbers: range) -> Iterator[range]:
    return (numbers[start : start + AT_ONCE] for start in range(0, len(numbers), AT_ONCE))


async def tidy(rig: Cluster) -> None:
    """What autovacuum and the checkpointer would have done while these batches came one by one."""
    async with database_of(rig) as database:
        await database.execute(f"VACUUM (ANALYZE) {', '.join(TABLES)}")
        await database.execute("CHECKPOINT")
