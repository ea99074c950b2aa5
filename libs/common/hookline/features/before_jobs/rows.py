"""Saves and reads processes. A save succeeds only if the stored row is at the revision before it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import case, func, select

from hookline.adapters.blobs.payloads import Payloads, processes_folder
from hookline.adapters.database.bulk import Bulk, upsert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.journal.writes import Group, Turn, Write
from hookline.features.before_jobs.tables import processes
from hookline.model.codec import Decoder
from hookline.model.ids import is_id
from hookline.model.process import Process
from hookline.sharing.heavy import encode_in_turn, run_sized

MOST_SHARED_CHARACTERS = 32 << 10

_decode = Decoder[Process]("process", Process)

_PUT = upsert_all(processes, only_if=lambda new: processes.c.revision + 1 == new.revision)
# Where many are read at once, a long body is left out, and then read by itself.
_BODY_IF_SHORT = case((func.length(processes.c.body) <= MOST_SHARED_CHARACTERS, processes.c.body), else_="")
_READ = Bulk(
    list(processes.primary_key),
    lambda given: select(*processes.primary_key, _BODY_IF_SHORT).join(
        given.rows, given.matches(processes, "tenant", "id")
    ),
)


class ProcessFilter(NamedTuple):
    status: str | None = None
    entity: str | None = None
    record: str | None = None


@dataclass(slots=True)
class SaveProcess(Write):
    turn = Turn.PROCESS

    process: Process  # its revision is one higher than the stored one's
    body: str

    def guard(self) -> Hashable:
        return self.process.id

    def size(self) -> int:
        return 200 + len(self.body)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        won = {process_id for _, process_id in await group.connection.bulk(_PUT, sorted(map(_row, writes)))}
        return [write for write in writes if write.process.id not in won]


def _row(write: SaveProcess) -> tuple[str | int | None, ...]:
    process, record = write.process, write.process.record
    batch = process.batches[-1] if process.batches else None
    about = (record.entity, record.id) if record else (None, None)
    return (
        process.event.tenant,
        process.id,
        process.revision,
        process.status,
        *about,
        batch,
        process.ended_at,
        write.body,
    )


class Processes:
    def __init__(self, database: Database, payloads: Payloads) -> None:
        self._database = database
        self._payloads = payloads
        self._bodies = Coalescer(self._fetch)

    async def to_save(self, process: Process) -> SaveProcess:
        text = await encode_in_turn(process)
        return SaveProcess(process, await self._payloads.pack(text, processes_folder(process.event.tenant)))

    async def get(self, tenant: str, process_id: str) -> Process | None:
        body = await self._bodies.get((tenant, process_id)) if is_id(process_id) else None
        return None if body is None else await self._open(tenant, process_id, body)

    async def find(self, tenant: str, wanted: ProcessFilter, before: str, limit: int) -> list[Process]:
        """Newest first."""
        query = select(processes.c.id, _BODY_IF_SHORT).order_by(processes.c.id.desc()).limit(limit)
        for name, value in wanted._asdict().items():
            if value is not None:
                query = query.where(processes.c[name] == value)
        rows = await self._database.run(query.where(processes.c.id < before) if before else query, tenant)
        return [process for row in rows if (process := await self._open(tenant, *row))]

    async def _open(self, tenant: str, process_id: str, body: str) -> Process | None:
        if not body:
            query = select(processes.c.body).where(processes.c.id == process_id)
            if not (rows := await self._database.run(query, tenant)):
                return None
            body = rows[0].body
        text = await self._payloads.unpack(body)
        return await run_sized(len(text), _decode, text)

    async def _fetch(self, keys: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
        return {(tenant, process_id): body for tenant, process_id, body in await self._database.bulk(_READ, keys)}
