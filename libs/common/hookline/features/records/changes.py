"""A write to one record: what it is before and after, and which kinds of change that makes."""

from collections.abc import Collection
from typing import NamedTuple, Self

from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.features.records.schemas import check_data
from hookline.model.errors import Fault, InvalidError
from hookline.model.events import Change, RecordChange
from hookline.model.ids import made_at_ms
from hookline.model.records import LONGEST_RECORD_ID, Entity, Record
from hookline.model.values import JsonObject, same_json
from hookline.sharing.heavy import run_on


class RecordWrite(NamedTuple):
    entity: Entity
    before: Record | None
    after: Record | None

    @classmethod
    async def create(
        cls, entity: Entity, record_id: str | None, data: JsonObject, published: bool, clock: Clock
    ) -> Self:
        if record_id is not None and not _is_record_id(record_id):
            rule = f"must be 1 to {LONGEST_RECORD_ID} printable characters, not dots alone, with no space at its ends"
            raise InvalidError([Fault("id", rule)])
        await check_data(entity, data)
        serial = clock.new_id()
        now = made_at_ms(serial)  # so that the serial's index also gives the order by `created_at`
        return cls(entity, None, Record(record_id or serial, entity.name, data, published, 1, now, now, serial))

    @classmethod
    async def update(
        cls,
        entity: Entity,
        record: Record,
        fields: JsonObject,
        published: bool | None,
        clock: Clock,
        removed: Collection[str] = (),
    ) -> Self:
        """Each field given replaces the old value whole."""
        data = record.data | fields
        for name in removed:
            data.pop(name, None)
        published = record.published if published is None else published
        if not await run_on(data, same_json, data, record.data):
            await check_data(entity, data)
        elif published == record.published:
            return cls(entity, record, record)
        after = replace(record, data=data, published=published, version=record.version + 1, updated_at=clock.now_ms())
        return cls(entity, record, after)

    @classmethod
    def delete(cls, entity: Entity, record: Record) -> Self:
        return cls(entity, record, None)

    def made_now(self, clock: Clock) -> Self:
        """A deferred write with current timestamps. With its old ones, a client that polls would miss it."""
        if self.after is None:
            return self
        if self.before:
            return self._replace(after=replace(self.after, updated_at=clock.now_ms()))
        serial = clock.new_id()
        now = made_at_ms(serial)
        return self._replace(after=replace(self.after, created_at=now, updated_at=now, serial=serial))

    @property
    def record(self) -> Record:
        """The record after the write or, for a deletion, before it."""
        record = self.after or self.before
        assert record
        return record

    @property
    def kinds(self) -> tuple[Change, ...]:
        """Empty for a write that changes nothing."""
        before, after = self.before, self.after
        if after is None:
            return ("deleted",)
        if before is None:
            return ("created", "published") if after.published else ("created",)
        updated: tuple[Change, ...] = () if same_json(before.data, after.data) else ("updated",)
        if before.published == after.published:
            return updated
        return (*updated, "published" if after.published else "unpublished")

    def as_change(self, imported: bool) -> RecordChange:
        before = dict(self.before.as_json()) if self.before else None
        return RecordChange(self.kinds, dict(self.record.as_json()), before, imported)


def _is_record_id(text: str) -> bool:
    return len(text) <= LONGEST_RECORD_ID and text.isprintable() and text == text.strip() and bool(text.strip("."))
