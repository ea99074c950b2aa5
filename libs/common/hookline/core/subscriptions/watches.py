"""What a tenant's jobs watch. Only an event of a watched type is filed, so the others cost nothing.

A batch outlasts its job's version. So a save retires the watches that it drops, and they count until no batch is left
that could need them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

from sqlalchemy import exists, select, tuple_

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk, upsert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.subscriptions.keys import awaitable_data, awaitable_types, filed_under
from hookline.core.subscriptions.meeting import Meet
from hookline.core.subscriptions.tables import retired_watches
from hookline.language.criteria import read
from hookline.model.errors import Fault, InvalidError
from hookline.model.events import Event
from hookline.model.job import Job
from hookline.model.times import DAY_MS
from hookline.model.values import dump_json, load_json
from hookline.model.watching import Watch, fault_of_operand
from hookline.sharing.heavy import run_on, run_sized
from hookline.sharing.pacing import pace
from hookline.sharing.single_flight import SingleFlight

MOST_OF_A_TYPE = 50
JOB_US = 5
WATCH_US = 30
WATCH_BYTES = 50
RETIRED_AT_ONCE = 100

_RETIRE = upsert_all(retired_watches)
_WITH_RETIRED = Bulk(
    [retired_watches.c.tenant],
    lambda given: select(given.c.tenant).where(exists().where(given.matches(retired_watches, "tenant"))),
)


class _Loaded(NamedTuple):
    revision: int
    until_ms: int  # retired ones go without a new revision
    by_type: Mapping[str, Sequence[Watch]]


class Watches:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._loaded = WeakKeyDictionary[Catalog, _Loaded]()
        self._loads = SingleFlight[tuple[Catalog, int], _Loaded]()
        self._has_retired = Coalescer(self._fetch_has_retired)

    async def filing(self, catalog: Catalog, event: Event) -> list[Meet]:
        """What to commit with the event's dispatch. Nothing, unless it is watched."""
        loaded = self._loaded.get(catalog)
        if not loaded or loaded.revision != catalog.revision or loaded.until_ms < event.at:
            loaded = await self._loads.run((catalog, catalog.revision), partial(self._load, catalog))
        if not loaded.by_type:
            return []
        if not (watches := [watch for name in awaitable_types(event) for watch in loaded.by_type.get(name, ())]):
            return []
        data, filed = catalog.reveal(awaitable_data(event), event.sealed), []
        for watch in watches:
            await pace(WATCH_US)
            values = [read(data, tuple(path.split("."))) for path in watch.paths]
            if not any(map(fault_of_operand, values)):
                filed.append(await run_on(values, filed_under, watch, values))
        return [Meet(event, filed)] if filed else []

    async def _load(self, catalog: Catalog) -> _Loaded:
        revision, jobs = catalog.revision, list(catalog.jobs.values())
        watches = await self._retired(catalog.name) if await self._has_retired.get(catalog.name) else set()
        for saved in jobs:
            await pace(JOB_US)
            watches |= saved.job.watches
        by_type = defaultdict(list)
        for watch in await run_sized(WATCH_BYTES * len(watches), sorted, watches):
            await pace(JOB_US)
            by_type[watch.event_type].append(watch)
        loaded = self._loaded[catalog] = _Loaded(revision, self._clock.now_ms() + DAY_MS, dict(by_type))
        return loaded

    async def _fetch_has_retired(self, tenants: list[str]) -> dict[str, bool]:
        return {tenant: True for (tenant,) in await self._database.bulk(_WITH_RETIRED, [(each,) for each in tenants])}

    async def _retired(self, tenant: str) -> set[Watch]:
        """Each save may add some, so they are read in the tenant's own turns, and not in a query that all share."""
        order, found = (retired_watches.c.job, retired_watches.c.version), set[Watch]()
        page = query = select(*order, retired_watches.c.watches).order_by(*order).limit(RETIRED_AT_ONCE)
        while rows := await self._database.run(page, tenant):
            for row in rows:
                await pace(WATCH_US)
                found |= await run_sized(len(row.watches), _parsed, row.watches)
            page = query.where(tuple_(*order) > (rows[-1].job, rows[-1].version))
        return found


def _parsed(stored: str) -> set[Watch]:
    return {Watch(event_type, tuple(paths)) for event_type, paths in load_json(stored)}


def check_watches(catalog: Catalog, job: Job) -> None:
    """Each watch of a type adds a row to the dispatch of every such event, so their number is bounded."""
    if not job.watches:
        return
    others = (saved.job.watches for name, saved in catalog.jobs.items() if name != job.name)
    counts = Counter(watch.event_type for watch in job.watches.union(*others))
    if crowded := sorted({watch.event_type for watch in job.watches if counts[watch.event_type] > MOST_OF_A_TYPE}):
        rule = f"the tenant's jobs may match events of one type by at most {MOST_OF_A_TYPE} different sets of paths"
        raise InvalidError([Fault("", f"{rule}; {crowded[0]!r} would have {counts[crowded[0]]}")])


@dataclass(slots=True)
class RetireWatches(Write):
    turn = Turn.UNGUARDED

    tenant: str
    job: str
    version: int
    watches: str

    def size(self) -> int:
        return 100 + len(self.watches)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = [(w.tenant, w.job, w.version, w.watches, group.now_ms, group.now_ms + DAY_MS) for w in writes]
        await group.connection.bulk(_RETIRE, rows)
        return ()


def retire_after_save(catalog: Catalog, name: str, job: Job | None) -> RetireWatches | None:
    """The write to commit with a job's new version or, for None, with its deletion."""
    earlier = catalog.jobs.get(name)
    if earlier and (dropped := earlier.job.watches - (job.watches if job else set())):
        return RetireWatches(catalog.name, name, earlier.version, dump_json(sorted(map(list, dropped))))
    return None
