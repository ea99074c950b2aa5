"""Schedule rows: one for each job that has a `schedule` trigger. A change is applied under the row's lock."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from msgspec.structs import replace
from sqlalchemy import Select, select

from hookline.adapters.database.bulk import Bulk, Given, delete_all, upsert_all
from hookline.adapters.database.database import Database
from hookline.core.journal.writes import Group, Turn, Write
from hookline.features.schedules.schedule_state import Schedule
from hookline.features.schedules.tables import schedules
from hookline.model.codec import Decoder, encode

decode_schedule = Decoder[Schedule]("schedule", Schedule)


def _select_given(given: Given) -> Select[Any]:
    return select(schedules.c.body).join(given.rows, given.matches(schedules, "tenant", "job"))


_KEY = list(schedules.primary_key)
_READ = Bulk(_KEY, _select_given)
_LOCK = Bulk(_KEY, lambda given: _select_given(given).order_by(*_KEY).with_for_update(of=schedules))
_PUT = upsert_all(schedules)
_DELETE = delete_all(schedules)


@dataclass(slots=True)
class ChangeSchedule(Write):
    """For `change`, None stands for no row. With a `revision`, it conflicts unless the row is still at that one."""

    turn = Turn.SCHEDULE

    tenant: str
    job: str
    change: Callable[[Schedule | None], Schedule | None]
    revision: int | None = None

    @classmethod
    def to(cls, schedule: Schedule) -> Self:
        """For a schedule that was read and then changed: it conflicts if anyone else has changed it since."""
        return cls(schedule.tenant, schedule.job, lambda _: schedule, schedule.revision)

    def describe(self) -> str:
        return f"the schedule of {self.job} is no longer at revision {self.revision}"

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows: dict[tuple[str, str], Schedule | None] = dict.fromkeys((write.tenant, write.job) for write in writes)
        for (body,) in await group.connection.bulk(_LOCK, sorted(rows)):
            stored = decode_schedule(body)
            rows[stored.tenant, stored.job] = stored
        lost = []
        for write in writes:
            old = rows[write.tenant, write.job]
            if write.revision is not None and (old is None or old.revision != write.revision):
                lost.append(write)
                continue
            new = write.change(old)
            # A new row's revision is the current time, so that it cannot match a deleted row of the same name.
            rows[write.tenant, write.job] = new and replace(new, revision=old.revision + 1 if old else group.now_ms)
        if lost:
            return lost
        await group.connection.bulk(_PUT, [(*key, row.look_at, encode(row)) for key, row in rows.items() if row])
        await group.connection.bulk(_DELETE, [key for key, row in rows.items() if row is None])
        return ()


async def read_schedule(database: Database, tenant: str, job: str) -> Schedule | None:
    rows = await database.bulk(_READ, [(tenant, job)])
    return decode_schedule(rows[0][0]) if rows else None
