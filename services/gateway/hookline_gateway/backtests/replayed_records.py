"""Records as a replayed job finds them. A query is answered from the log, and a write goes to the scratch database."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from datetime import datetime

from hookline.core.journal.writes import ConflictError
from hookline.dry_runs.budget import Halt
from hookline.dry_runs.scratch import ScratchRuntime
from hookline.features.records.store import Found, Query, Records, WriteRecord
from hookline.language.templates import is_record
from hookline.model.events import Event
from hookline.model.records import Entity, Record
from hookline.model.times import to_ms
from hookline.model.values import Json
from hookline_gateway.backtests.recording import PastReader


class ReplayedRecords(Records):
    def __init__(
        self,
        runtime: ScratchRuntime,
        past: PastReader,
        event: Event,
        ask: Callable[[str], Awaitable[list[Json]]],
        was_there: Callable[[str], Awaitable[bool]],
        was_created: Callable[[str], Awaitable[bool]],
    ) -> None:
        super().__init__(runtime.database)
        self._runtime = runtime
        self._past = past
        self._event = event
        self._ask = ask
        self._was_there = was_there
        self._was_created = was_created
        self._seen: dict[tuple[str, str], Json] = {}
        self._looked_for: set[tuple[str, str]] = set()

    async def find(self, tenant: str, entity: Entity, query: Query) -> Found:
        found = await self._ask(repr((entity.name, query)))
        for each in found:
            self._seen.setdefault((entity.name, each["id"]), each)
        return Found(list(map(_record, found)), None)

    async def scan(self, tenant: str, entity: Entity, query: Query) -> AsyncGenerator[list[Record], None]:
        yield (await self.find(tenant, entity, query)).records

    async def get(self, tenant: str, entity: str, record_id: str) -> Record | None:
        """The first read copies the record in: from a query or the event, else as it is today.

        One that the real batch created here is not copied. Later reads see the replay's own writes.
        """
        if (entity, record_id) not in self._looked_for and record_id not in self._runtime.clock.ids:
            self._looked_for.add((entity, record_id))
            if await self._was_created(record_id):
                return await super().get(tenant, entity, record_id)
            seen = self._seen.get((entity, record_id)) or self._in_event(entity, record_id)
            if record := _record(seen) if seen else await self._past.record(entity, record_id):
                await self._put(tenant, record)
            elif await self._was_there(repr((entity, record_id))):  # it is gone, and the log does not have its data
                at = self._event.at
                await self._put(tenant, Record(record_id, entity, {}, True, 1, at, at, serial=f"{at}-{record_id}"))
        return await super().get(tenant, entity, record_id)

    async def holding(self, tenant: str, entity: str, field: str, value: Json) -> Record | None:
        if own := await super().holding(tenant, entity, field, value):
            return own
        today = await self._past.holding(entity, field, value)
        return await self.get(tenant, entity, today.id) if today else None

    async def _put(self, tenant: str, record: Record) -> None:
        entity = (await self._runtime.catalogs.get(tenant)).entities.get(record.entity) or Entity(name=record.entity)
        try:
            await self._runtime.store([WriteRecord(tenant, entity, None, record)])
        except ConflictError:
            raise Halt(f"a {record.entity} now has a unique value that another had then") from None

    def _in_event(self, entity: str, record_id: str) -> Json:
        change, data = self._event.change, self._event.data
        held: Json
        if change:
            is_to_come = self._event.process is not None
            held = [change.previous] if is_to_come else [] if "deleted" in change.kinds else [change.record]
        else:  # a run's batch
            held = data.get("records") if isinstance(data, dict) else data
            held = held if self._event.run and isinstance(held, list) else []
        stored = (each for each in held if is_record(each) and each["version"] is not None)  # upstream's have none
        return next((each for each in stored if (each["entity"], each["id"]) == (entity, record_id)), None)


def _record(seen: Json) -> Record:
    created_at, updated_at = (to_ms(datetime.fromisoformat(seen[name])) for name in ("created_at", "updated_at"))
    state = seen["published"], seen["version"], created_at, updated_at
    return Record(seen["id"], seen["entity"], seen["data"], *state, serial=f"{created_at}-{seen['id']}")
