"""Reads the tenant's real logs, records and files. It is a replay's only access to real data, and never writes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.loops.items import Items
from hookline.core.loops.rows import Loops
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.streams.log import Log
from hookline.core.subscriptions.arrivals import Arrivals
from hookline.dry_runs.budget import MOST_ITEMS
from hookline.features.files import StoredFile, files_after, find_files
from hookline.features.records.store import Records
from hookline.model.action import Action
from hookline.model.entries import (
    ActionEnded,
    ActionStarted,
    ActionWaiting,
    AttemptFailed,
    CallHeld,
    Cancelling,
    CancelOnSet,
    Deferred,
    Ended,
    Entry,
    Gathered,
    Polled,
    Resumed,
    Retried,
    Started,
    Status,
    Unpaused,
)
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import NotFoundError
from hookline.model.events import Event
from hookline.model.records import Record
from hookline.model.values import Json

MOST_CHILDREN = 1_000

_REFUSAL = re.compile(r"HTTP status ([0-9]{3}) is not among the accepted ones \([^)]*\)(?:: (.*))?", re.DOTALL)


class Attempt(NamedTuple):
    """A call, and what came of it."""

    request: Json
    end: ActionEnded | AttemptFailed | ActionWaiting
    job_version: int

    @property
    def error(self) -> str | None:
        return None if isinstance(self.end, ActionWaiting) else self.end.error

    @property
    def diagnosis(self) -> Diagnosis:
        return (None if isinstance(self.end, ActionWaiting) else self.end.diagnosis) or Diagnosis(ErrorCode.UNKNOWN)

    @property
    def refusal(self) -> tuple[int, str] | None:
        """The status and the start of the body, which is all that the log keeps of a response that was not accepted."""
        found = _REFUSAL.fullmatch(self.error or "")
        return (int(found[1]), found[2] or "") if found else None


class Cancel(NamedTuple):
    action: str  # the last that the stream had begun
    at: int
    is_by_event: bool


def _cancel_in(entries: Sequence[Entry]) -> Cancel | None:
    """None if it came before the first action, or after a retry."""
    action = None
    for entry in entries:
        if isinstance(entry, ActionStarted | ActionWaiting | ActionEnded):
            action = entry.action
        elif isinstance(entry, Cancelling | Ended):
            is_cancel = isinstance(entry, Cancelling) or entry.status is Status.CANCELLED
            return Cancel(action, entry.at, entry.reason is not None) if action and is_cancel else None
    return None


class RecordedStream:
    def __init__(self, stream_id: str, entries: Sequence[Entry]) -> None:
        self.id = stream_id
        self.origin = entries[0] if entries else None
        self.calls: defaultdict[str, list[Attempt]] = defaultdict(list)
        self.ends: defaultdict[str, list[Attempt]] = defaultdict(list)
        self.answers: defaultdict[str, list[Resumed]] = defaultdict(list)
        self.started_at = next((entry.at for entry in entries if isinstance(entry, Started)), None)
        self.first_end = next((entry for entry in entries if isinstance(entry, Ended)), None)
        self.deferrals = sum(isinstance(entry, Deferred) for entry in entries)
        self.waits = {entry.action: entry for entry in reversed(entries) if isinstance(entry, ActionWaiting)}  # firsts
        self.cancel_on = next((entry.subscriptions for entry in entries if isinstance(entry, CancelOnSet)), ())
        self.cancel = _cancel_in(entries)
        self.polled = {entry.action for entry in entries if isinstance(entry, Polled)}
        self.group = next((entry.events for entry in entries if isinstance(entry, Gathered)), ())
        self.job_version = version = getattr(self.origin, "job_version", 0)
        opened: dict[str, Json] = {}
        last_request: dict[str, Json] = {}
        for entry in entries:
            match entry:
                case Unpaused() if entry.at <= (self.started_at or 0):
                    self.job_version = version = entry.job_version
                case Retried() | Unpaused():
                    version = entry.job_version
                case Resumed():
                    self.answers[entry.action].append(entry)
                case ActionStarted() if entry.process:
                    opened[entry.action] = last_request[entry.action] = entry.whole_request(
                        last_request.get(entry.action)
                    )
                case Polled():  # its response was not kept, so a replay goes straight to the last poll
                    del opened[entry.action]
                    self.calls[entry.action].clear()
                case CallHeld():  # a replay meets no outage
                    opened.pop(entry.action, None)
                case ActionEnded() | AttemptFailed() | ActionWaiting():
                    if entry.action in opened:
                        self.calls[entry.action].append(Attempt(opened.pop(entry.action), entry, version))
                    if isinstance(entry, ActionEnded):
                        self.ends[entry.action].append(Attempt(None, entry, version))

    def created(self, reveal: Callable[[Json, str | None], Json]) -> set[str]:
        """The ids of the records that its actions created."""
        ends = (attempt.end for attempts in self.ends.values() for attempt in attempts)
        results = (
            reveal(end.result, end.sealed)
            for end in ends
            if isinstance(end, ActionEnded) and end.type in ("create_record", "upsert_record") and end.result
        )
        return {result["id"] for result in results if result.get("created", True)}


class PastReader:
    """One tenant's logs, records and earlier versions."""

    def __init__(
        self,
        database: Database,
        catalogs: Catalogs,
        log: Log,
        loops: Loops,
        items: Items,
        records: Records,
        arrivals: Arrivals,
        clock: Clock,
        catalog: Catalog,
    ) -> None:
        self._database = database
        self._catalogs = catalogs
        self._log = log
        self._loops = loops
        self._items = items
        self._records = records
        self._arrivals = arrivals
        self._clock = clock
        self._catalog = catalog
        self._settings: dict[tuple[str, int, str], Json] = {}

    async def stream(self, stream_id: str | None) -> RecordedStream:
        """Empty, if there is none."""
        try:
            entries = await self._log.read(self._catalog.name, stream_id) if stream_id else []
        except NotFoundError:  # retention is deleting it
            entries = []
        return RecordedStream(stream_id or "", entries)

    async def event(self, event_id: str) -> Event | None:
        return await self._arrivals.event(self._catalog.name, event_id)

    async def children(self, parent: str, job: str) -> list[str]:
        """Oldest first."""
        wanted = BatchFilter(job=job, parent=parent)
        found = await find_batches(self._database, self._catalog.name, wanted, None, MOST_CHILDREN)
        return [row.id for row in reversed(found)]

    async def items(self, loop_id: str) -> list[tuple[Json, str | None]] | None:
        """A loop's items, each as shown and, if secret, encrypted. At most twice a dry run's limit are read."""
        if (loop := await self._loops.get(self._catalog.name, loop_id)) is None:
            return None
        items = await self._items.read(loop, range(min(loop.total, 2 * MOST_ITEMS)))
        return list(items) if items else None

    async def record(self, entity: str, record_id: str) -> Record | None:
        """The record as it is today, which may differ from when the event happened."""
        return await self._records.get(self._catalog.name, entity, record_id)

    async def holding(self, entity: str, field: str, value: Json) -> Record | None:
        """The record that has this unique value today."""
        return await self._records.holding(self._catalog.name, entity, field, value)

    async def files(self, names: Sequence[str]) -> dict[str, StoredFile]:
        return await find_files(self._database, self._catalog.name, names, self._clock.now_ms())

    async def files_under(self, prefix: str, most: int) -> list[StoredFile]:
        now_ms = self._clock.now_ms()
        return await files_after(self._database, self._catalog.name, prefix, "", most, now_ms)

    async def is_as_saved(self, job: str, version: int, action: str) -> bool:
        """Whether the action has the same settings in that version as in the newest."""
        if (saved := self._catalog.jobs.get(job)) is None:
            return False
        return version == saved.version or (
            await self._settings_of(job, version, action) == await self._settings_of(job, saved.version, action)
        )

    async def action(self, job: str, version: int, name: str) -> Action | None:
        return (await self._catalogs.job(self._catalog, job, version)).actions_by_name.get(name)

    async def _settings_of(self, job: str, version: int, name: str) -> Json:
        if (job, version, name) not in self._settings:
            action = await self.action(job, version, name)
            self._settings[job, version, name] = action and action.model_dump(exclude={"actions"}, warnings=False)
        return self._settings[job, version, name]
