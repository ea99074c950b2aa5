"""Loop rows. A change to one is applied under its lock, and refills the loop's window in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from msgspec.structs import astuple, replace
from sqlalchemy import ColumnElement, Select, func, select, true, update

from hookline.adapters.database.bulk import Bulk, Given, insert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.adapters.database.firsts import firsts_of_each
from hookline.core.journal.outbox import Send, hasten_element_timers
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.loops.tables import loops
from hookline.core.streams.projections import ElementRow
from hookline.core.streams.tables import batches, elements
from hookline.engine import loops as rules
from hookline.engine.loops import Loop
from hookline.model.entries import Status
from hookline.model.ids import is_element, owner_of
from hookline.model.messages import MEDIUM, ElementRange, Wake
from hookline.model.waiting import WINDING_DOWN

MOST_RANGE_ELEMENTS = 64  # so that one loop's window spreads over the loop workers
MOST_SEARCHED = 10_000  # elements that one transaction looks through for those to run again

LoopKey = tuple[str, str]
LoopFilter = Literal["failing", "running"]

_IS_CANCELLED = (
    (batches.c.status == Status.CANCELLED.value)
    | (func.coalesce(batches.c.waits_for, "") == WINDING_DOWN)
    | (func.coalesce(loops.c.halt, "") == "cancel")
)
_FILTERS: dict[LoopFilter, ColumnElement[bool]] = {
    "failing": (loops.c.error > 0) | loops.c.halt.in_(("error", "timeout")),
    "running": loops.c.is_open & ~_IS_CANCELLED,
}


def select_loops() -> Select[Any]:
    """Selects the fields of `Loop`. A loop whose batch is gone is left out."""
    of_batch = (batches.c.tenant == loops.c.tenant) & (batches.c.id == loops.c.batch)
    return select(*loops.c[:-1], _IS_CANCELLED).join_from(loops, batches, of_batch)


def _select_given(given: Given) -> Select[Any]:
    return select_loops().join(given.rows, given.matches(loops, "tenant", "id"))


def _update_given(given: Given) -> Any:
    values = {column.name: given.c[column.name] for column in loops.c if not column.primary_key}
    return update(loops).where(given.matches(loops, "tenant", "id")).values(values)


_KEY = list(loops.primary_key)
_READ = Bulk(_KEY, _select_given)
_LOCK = Bulk(_KEY, lambda given: _select_given(given).order_by(*_KEY).with_for_update(of=loops))
_UNFINISHED = firsts_of_each(elements.c.loop, elements.c.position, unfinished=true())
_INSERT = insert_all(loops)
_UPDATE = Bulk(list(loops.c), _update_given)


def _row(loop: Loop) -> tuple[Any, ...]:
    return *astuple(loop)[:-1], not (loop.is_finished or loop.inline)


@dataclass(slots=True)
class OpenLoop(Write):
    """Inserts a loop and hands out its first elements. The append to its owner's stream is its guard."""

    turn = Turn.NEW_LOOP

    loop: Loop

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        opened = await _refill(group, [write.loop for write in writes])
        await group.connection.bulk(_INSERT, [_row(loop) for loop in opened])
        return ()


@dataclass(slots=True)
class ChangeLoop(Write):
    """Conflicts if the loop is gone, or does not allow what an element is about to do.

    Any change also halts a loop whose deadline has passed.
    """

    turn = Turn.LOOP

    tenant: str
    loop: str
    starts_element: bool = False
    continues_element: bool = False
    ends_element: Status | None = None
    has_verdict: bool = False
    ends_loop: bool = False
    reopens_as: Loop | None = None
    searches_on: bool = False
    cancels: bool = False
    batch_priority: int = MEDIUM  # for waking the batch, should this change finish the loop

    def describe(self) -> str:
        return f"loop {self.loop} has been halted"

    def applied_to(self, loop: Loop | None) -> Loop | None:
        if loop is None or (self.starts_element and loop.starts_no_new) or (self.continues_element and loop.cancelled):
            return None
        if self.ends_element:
            return rules.element_ended(loop, self.ends_element, self.has_verdict, self.ends_loop)
        if self.reopens_as:
            return None if loop.cancelled else rules.reopened(loop, self.reopens_as)
        if self.cancels and not loop.is_finished:
            return rules.cancelled(loop)
        return replace(loop) if self.searches_on and loop.is_searching else loop  # a copy is refilled

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        keys = sorted({(write.tenant, write.loop) for write in writes})
        before = {(row[0], row[1]): Loop(*row) for row in await group.connection.bulk(_LOCK, keys)}
        after = dict(before)
        lost = []
        for write in writes:
            if changed := write.applied_to(after.get((write.tenant, write.loop))):
                after[write.tenant, write.loop] = changed
            else:
                lost.append(write)
        if not lost:
            after = {key: rules.at_time(loop, group.now_ms) for key, loop in after.items()}
            moved = await _refill(group, [loop for key, loop in after.items() if loop is not before[key]])
            group.write_at_end(_UPDATE, [_row(loop) for loop in moved])
            priorities = {write.loop: write.batch_priority for write in writes}
            for loop in moved:
                if loop.is_finished and loop.awaited and not loop.inline:
                    group.consequences.append(_wake_owner(loop, priorities[loop.id]))
        return lost


def _wake_owner(loop: Loop, batch_priority: int) -> Send:
    owner = owner_of(loop.id)
    return Send.of(Wake(loop.tenant, owner, MEDIUM if is_element(owner) else batch_priority))


def search_hint(loop: Loop) -> ElementRange:
    """An empty range: the message that has a loop go on searching for elements to run again."""
    return ElementRange(loop.tenant, loop.id, loop.cursor, loop.cursor, loop.round)


async def _refill(group: Group, due: Sequence[Loop]) -> list[Loop]:
    """Hands out each loop's next elements: first those to run again, which one statement finds for all the loops."""
    due = [rules.begin_due_round(loop) for loop in due]
    spans = _spans_to_search(due)
    searches = [(*key, span.start - 1, span.stop - 1, room) for key, (span, room) in spans.items()]
    redo = defaultdict(list)
    for row in sorted(ElementRow(*row) for row in await group.connection.bulk(_UNFINISHED, searches)):
        redo[row.tenant, row.loop].append((row.position, Status(row.status)))
    refilled = []
    for loop in due:
        key = loop.tenant, loop.id
        stop = spans[key][0].stop if key in spans else loop.cursor
        refilled.append(_hand_out(group, loop, redo[key], stop if stop < loop.cursor else None))
    return refilled


def _spans_to_search(due: Sequence[Loop]) -> dict[LoopKey, tuple[range, int]]:
    """Where each loop looks for elements to run again, and for how many. An inline loop is small: it sees all."""
    searching = [(loop, loop.redo_from) for loop in due if loop.redo_from is not None and loop.room]
    spans = {}
    for loop, start in searching:
        stop = loop.cursor if loop.inline else min(start + max(MOST_SEARCHED // len(searching), 1), loop.cursor)
        spans[loop.tenant, loop.id] = range(start, stop), loop.room
    return spans


def _hand_out(group: Group, loop: Loop, redo: list[tuple[int, Status]], searched_to: int | None) -> Loop:
    loop, ranges = rules.hand_out(loop, redo, searched_to)
    if not loop.inline:
        group.consequences += [
            Send.of(ElementRange(loop.tenant, loop.id, start, min(start + MOST_RANGE_ELEMENTS, span.stop), loop.round))
            for span in ranges
            for start in span[::MOST_RANGE_ELEMENTS]
        ]
        if loop.is_searching:
            group.consequences.append(Send.of(search_hint(loop)))
    return loop


class Loops:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = Coalescer(self._fetch)

    async def get(self, tenant: str, loop: str) -> Loop | None:
        return await self._rows.get((tenant, loop))

    async def first_failed(self, loop: Loop) -> int | None:
        failed = (elements.c.loop == loop.id, elements.c.status == Status.ERROR.value)
        rows = await self._database.run(
            select(elements.c.position).where(*failed).order_by(elements.c.position).limit(1), loop.tenant
        )
        return int(rows[0].position) if rows else None

    async def of_batch(
        self, tenant: str, batch: str, after: str, limit: int, only: LoopFilter | None, action: str | None = None
    ) -> list[Loop]:
        """A batch's loops by id, so each comes before the loops within it."""
        query = select_loops().where(loops.c.id > max(after, f"{batch}/"), loops.c.id < f"{batch}0")  # "0" follows "/"
        if only:
            query = query.where(_FILTERS[only])
        if action:
            query = query.where(loops.c.action == action)
        return [Loop(*row) for row in await self._database.search(query.order_by(loops.c.id).limit(limit), tenant)]

    async def hurry_open(self, tenant: str, batch: str, now_ms: int) -> bool:
        """Whether a cancelled batch has elements that have yet to end. Those that wait are woken, to end."""
        query = select(loops.c.id).where(loops.c.id > f"{batch}/", loops.c.id < f"{batch}0", loops.c.is_open)
        if is_open := bool(await self._database.search(query.limit(1), tenant)):
            await hasten_element_timers(self._database, batch, now_ms)
        return is_open

    async def _fetch(self, keys: list[LoopKey]) -> dict[LoopKey, Loop]:
        return {(row[0], row[1]): Loop(*row) for row in await self._database.bulk(_READ, keys)}
