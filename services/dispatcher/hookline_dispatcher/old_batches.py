"""Goes through the batches that are due for deletion, so that no tenant's backlog holds up another's batches.

The work is a few sweeps, which each get one bounded step in a round. One has the batches that have just fallen due, and
one all earlier ones. A tenant that is much of a page gets a sweep of its own, and those two then pass over its batches.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from enum import Enum, auto

import structlog

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database, SlowStatementError
from hookline.adapters.database.queue_front import QueueFront
from hookline.core.journal.batch_folders import BatchKey
from hookline.model.errors import UnavailableError
from hookline_dispatcher import deleting
from hookline_dispatcher.batch_removal import BatchRemoval, Hidden, Page
from hookline_dispatcher.chores import resting_after
from hookline_dispatcher.deleting import CLAIM_MS, Place

LOOK_EVERY_MS = 1_000
BATCHES_AT_ONCE = 500
FOLDERS_AT_ONCE = 32  # of one tenant
FOLDERS_STEP_S = 2.0
FOLLOW_STEP_S = 0.1
STRETCH = 20_000  # the most batches that a statement passes in its search for a page
MOST_SHARE = 1 / 8  # of a full page. So a tenant's own sweep passes few batches of others

# Each step gives the time up to which the sweep has come, if it has found a backlog.
Sweep = AsyncIterator[int | None]

logger = structlog.get_logger()


class Shared(Enum):
    EARLIER = auto()
    RECENT = auto()


_SweepName = Shared | str | asyncio.Task[bool]  # a tenant's name, or the task that empties its folders


class OldBatches:
    def __init__(self, database: Database, removal: BatchRemoval, clock: Clock) -> None:
        self._database = database
        self._removal = removal
        self._clock = clock
        self._front = QueueFront(clock)
        self._sweeps: dict[_SweepName, Sweep] = {}
        self._emptying: dict[str, asyncio.Task[bool]] = {}  # by tenant
        self._left: defaultdict[str, list[Hidden]] = defaultdict(list)  # for tenants' own sweeps
        self._failing: dict[str, tuple[int, int]] = {}  # when a tenant's folders first failed, and when last
        self._too_slow_since: list[int] = []  # while the look for a backlog runs out of time
        self.done_until_ms = clock.now_ms()  # the batches that were due before this have gone, unless still needed

    async def delete_due(self) -> None:
        looked_at, reached = self._begin_shared(), dict[_SweepName, int]()
        try:
            while True:
                for name, sweep in list(self._sweeps.items()):
                    async with resting_after(self._clock):
                        try:
                            if (at := await anext(sweep)) is not None:
                                reached[name] = at
                        except StopAsyncIteration:
                            del self._sweeps[name]
                            reached.pop(name, None)
                self.done_until_ms = min([looked_at, *reached.values(), *self._too_slow_since, *self._failing_since()])
                if not self._sweeps:
                    return
                if self._clock.now_ms() >= looked_at + LOOK_EVERY_MS:
                    looked_at = self._begin_shared()
        finally:
            for task in self._emptying.values():
                task.cancel()
            self._emptying.clear()
            self._sweeps.clear()
            self._left.clear()

    def _begin_shared(self) -> int:
        now, start_ms = self._clock.now_ms(), self._front.start_ms
        if Shared.EARLIER not in self._sweeps and self._front.is_whole_look_due:
            self._sweeps[Shared.EARLIER] = self._sweep_earlier(start_ms - 1)
        if Shared.RECENT not in self._sweeps:
            self._sweeps[Shared.RECENT] = self._sweep_recent(start_ms, now)
        return now

    async def _sweep_earlier(self, until_ms: int) -> Sweep:
        """Finds a backlog, and the batches that were still needed or that committed late."""
        took_ms, began = 0, self._clock.now_ms()
        try:
            async for at in self._sweep(Place(0), until_ms):
                took_ms += self._clock.now_ms() - began
                yield at
                began = self._clock.now_ms()
        except SlowStatementError:  # the recent ones must not wait for it
            self._front.note_whole_look(self._clock.now_ms() - began)
            self._too_slow_since = self._too_slow_since or [min(self.done_until_ms, began)]
            raise
        self._too_slow_since = []
        self._front.note_whole_look(took_ms + self._clock.now_ms() - began)

    async def _sweep_recent(self, since_ms: int, until_ms: int) -> Sweep:
        async for at in self._sweep(Place(since_ms), until_ms):
            yield at
        self._front.move_to(until_ms)

    async def _sweep(self, after: Place, until_ms: int, of: str | None = None) -> Sweep:
        while (end_ms := await deleting.end_of_stretch(self._database, after.delete_at, until_ms, STRETCH)) is not None:
            is_full = True
            while is_full:
                apart = [name for name in self._sweeps if isinstance(name, str)]
                page = await self._removal.take(after, end_ms, BATCHES_AT_ONCE, of, apart)
                is_full = page.is_full
                after = Place(page.due[-1].delete_at, page.due[-1].id) if is_full else Place(end_ms + 1)
                if of:
                    self._left[of] += page.hidden
                else:
                    if is_full:
                        self._set_apart_largest(page, after)
                    await self._finish_together(page.hidden)
                yield after.delete_at if is_full and (page.deleted or page.hidden) else None
                if of:
                    async for _ in self._finish_alone(of):
                        yield None
            if end_ms == until_ms:
                return

    def _set_apart_largest(self, page: Page, after: Place) -> None:
        for tenant, count in Counter(batch.tenant for batch in page.due).items():
            if count > MOST_SHARE * len(page.due):
                self._sweeps[tenant] = self._sweep_tenant(tenant, after)

    async def _sweep_tenant(self, tenant: str, after: Place | None) -> Sweep:
        async for _ in self._finish_alone(tenant):
            yield None
        if after:
            async for at in self._sweep(after, self._clock.now_ms(), tenant):
                yield at

    async def _finish_together(self, hidden: list[Hidden]) -> None:
        """Whatever takes more than one step is left to its tenant's own sweep."""
        folders = Counter(each.key[0] for each in hidden if each.has_folder)
        small = [each for each in hidden if folders[each.key[0]] <= FOLDERS_AT_ONCE]
        left = [each for each in hidden if folders[each.key[0]] > FOLDERS_AT_ONCE]
        if small and await deleting.delete_some_rows(self._database, [each.key for each in small]):
            left = hidden
        else:
            await self._delete_folders_and_heads(small)
        for each in left:
            self._left[tenant := each.key[0]].append(each)
            if tenant not in self._sweeps:
                self._sweeps[tenant] = self._sweep_tenant(tenant, None)

    async def _finish_alone(self, tenant: str) -> AsyncIterator[None]:
        hidden, claimed_at = self._left.pop(tenant, []), 0
        while hidden and await deleting.delete_some_rows(self._database, keys := [each.key for each in hidden]):
            claimed_at = await self._keep_claims(keys, claimed_at)
            yield
        await self._delete_folders_and_heads([each for each in hidden if not each.has_folder])
        with_folders = [each for each in hidden if each.has_folder]
        for start in range(0, len(with_folders), FOLDERS_AT_ONCE):
            await self._delete_folders_and_heads(with_folders[start : start + FOLDERS_AT_ONCE])
            yield

    async def _delete_folders_and_heads(self, hidden: list[Hidden]) -> None:
        """Folders that take long go on in the background. That tenant's others wait for their claims to lapse."""
        folders = defaultdict[str, list[str]](list)
        for tenant, batch in (each.key for each in hidden if each.has_folder and each.key[0] not in self._emptying):
            folders[tenant].append(batch)
        tasks = {tenant: asyncio.create_task(self._delete_folders(tenant, own)) for tenant, own in folders.items()}
        self._emptying |= tasks
        if tasks:
            await asyncio.wait(tasks.values(), timeout=FOLDERS_STEP_S)
        emptied = [each.key for each in hidden if not each.has_folder]
        for tenant, task in tasks.items():
            keys = [(tenant, batch) for batch in folders[tenant]]
            if not task.done():
                self._sweeps[task] = self._follow_folders(tenant, keys)
            elif self._emptying.pop(tenant).result():
                emptied += keys
        if emptied:
            await deleting.delete_heads(self._database, emptied)

    async def _follow_folders(self, tenant: str, keys: list[BatchKey]) -> Sweep:
        claimed_at = 0
        while not self._emptying[tenant].done():
            claimed_at = await self._keep_claims(keys, claimed_at)
            await asyncio.wait([self._emptying[tenant]], timeout=FOLLOW_STEP_S / len(self._sweeps))
            yield None
        if self._emptying.pop(tenant).result():
            await deleting.delete_heads(self._database, keys)

    async def _keep_claims(self, keys: list[BatchKey], claimed_at: int) -> int:
        if self._clock.now_ms() > claimed_at + CLAIM_MS // 3:
            await deleting.renew_claims(self._database, keys, claimed_at := self._clock.now_ms())
        return claimed_at

    async def _delete_folders(self, tenant: str, batches: list[str]) -> bool:
        """If one tenant's cannot be deleted, the others' still are. Its own are tried again when their claim lapses."""
        try:
            await self._removal.delete_folders(tenant, batches)
        except UnavailableError as error:
            logger.warning("retention.failed", tenant=tenant, reason=str(error))
            now = self._clock.now_ms()
            self._failing[tenant] = self._failing.get(tenant, (now,))[0], now
            return False
        self._failing.pop(tenant, None)
        return True

    def _failing_since(self) -> list[int]:
        """A failure is forgotten in the end, since another dispatcher may have had success."""
        forgotten_at = self._clock.now_ms() - 3 * CLAIM_MS
        self._failing = {tenant: times for tenant, times in self._failing.items() if times[1] > forgotten_at}
        return [first for first, _ in self._failing.values()]
