"""Finds the message that kills its process.

Nothing is counted until a process has died without saying goodbye. For a while after that, each piece of work has a row
that names the process for as long as it runs. Whoever finds a dead process's name there counts one death against the
work. After two deaths it runs alone, so that the next can only be its own doing. After four it is set aside.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

import structlog

from hookline.adapters.clock import Clock
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.journal.heartbeats import Heartbeats
from hookline.core.journal.journal import Journal
from hookline.core.worker import troubles
from hookline.core.worker.solitude import Leave, Solitude
from hookline.core.worker.troubles import DEATHS_TO_SET_ASIDE, NoteTrouble, Trouble
from hookline.model.errors import HooklineError, UnavailableError
from hookline.sharing.resting import rest_observer

DEATHS_TO_RUN_ALONE = 2
LOOK_EVERY_MS = 2_000
COUNT_FOR_MS = 30_000  # longer than it takes for a dead process's partitions and calls to be taken over

logger = structlog.get_logger()


class DeadlyError(HooklineError):
    """The work is to be set aside, with `note` in the same transition."""

    def __init__(self, trouble: Trouble) -> None:
        super().__init__(f"{trouble.deaths} processes died while they ran it, at the last with nothing else running")
        self.note = NoteTrouble(trouble._replace(reason=f"set aside as a dead letter, for an operator: {self}"))


class Suspects:
    """One for each process, shared by its workers."""

    def __init__(self, database: Database, journal: Journal, heartbeats: Heartbeats, clock: Clock) -> None:
        self._database = database
        self._journal = journal
        self._heartbeats = heartbeats
        self._clock = clock
        self._rows = Coalescer(partial(troubles.read_troubles, database))
        self._solitude = Solitude()
        self._locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        self._looking = asyncio.Lock()
        self._look_at = 0
        self._dead: set[str] = set()
        self._count_until: dict[str, int] = {}  # by dead process
        self._suspects_in_hand = 0
        self._is_counting = False
        self._with_work_set_aside: set[str] = set()

    async def look(self) -> None:
        """Learn of deaths, every few seconds. Call it before taking up messages."""
        if self._clock.now_ms() < self._look_at:
            return
        async with self._looking:
            if (now := self._clock.now_ms()) >= self._look_at:
                with contextlib.suppress(UnavailableError):
                    await self._look(now)
                    self._look_at = now + LOOK_EVERY_MS

    def is_watching(self, tenant: str) -> bool:
        """Whether the tenant's work has to go through `run`."""
        return self._is_counting or tenant in self._with_work_set_aside

    async def run(
        self,
        tenant: str,
        work: str,
        attempt: Callable[[], Awaitable[None]],
        set_aside: Callable[[DeadlyError], Awaitable[None]],
    ) -> None:
        """Attempts the work, or sets it aside. Does nothing if it is already set aside."""
        async with self._locks.setdefault((tenant, work), asyncio.Lock()):
            found = await self._rows.get((tenant, work)) or Trouble(tenant, work)
            if found.deaths >= DEATHS_TO_SET_ASIDE:
                return
            has_died = found.process is not None and found.process in await self._heartbeats.silent()
            trouble = Trouble(tenant, work, deaths=found.deaths + has_died)
            if trouble.deaths >= DEATHS_TO_SET_ASIDE:
                self._with_work_set_aside.add(tenant)
                await set_aside(DeadlyError(trouble))
            else:
                await (self._run_counted(trouble, attempt) if self._is_counting else attempt())

    async def _run_counted(self, trouble: Trouble, attempt: Callable[[], Awaitable[None]]) -> None:
        if is_suspect := trouble.deaths >= DEATHS_TO_RUN_ALONE:
            logger.warning("message.runs_alone", tenant=trouble.tenant, work=trouble.work, deaths=trouble.deaths)
        watch = _Watch(trouble, self._heartbeats.process, self._journal, self._solitude)
        self._suspects_in_hand += is_suspect
        token = rest_observer.set(watch)
        try:
            await watch.begin()
            await attempt()
        finally:
            rest_observer.reset(token)
            self._suspects_in_hand -= is_suspect
            await watch.end()

    async def _look(self, now: int) -> None:
        dead, self._with_work_set_aside = await asyncio.gather(
            self._heartbeats.silent(), troubles.tenants_with_work_set_aside(self._database)
        )
        newly_dead, self._dead = dead - self._dead, dead
        if newly_dead:
            logger.info("deaths.counting", dead_processes=len(newly_dead), seconds=COUNT_FOR_MS // 1000)
        # One that beats again was only slow, and counting would make a busy machine busier.
        recent = {process: until for process, until in self._count_until.items() if process in dead and now < until}
        self._count_until = recent | dict.fromkeys(newly_dead, now + COUNT_FOR_MS)
        self._is_counting = bool(self._count_until) or self._suspects_in_hand > 0
        if newly_dead:
            await troubles.delete_old_troubles(self._database, now)


class _Watch:
    """Keeps one piece of work's row true: it names the process while the work runs, and not while it rests."""

    def __init__(self, trouble: Trouble, process: str, journal: Journal, solitude: Solitude) -> None:
        self._trouble = trouble
        self._process = process
        self._journal = journal
        self._enter = solitude.enter_alone if trouble.deaths >= DEATHS_TO_RUN_ALONE else solitude.enter_with_others
        self._leave: Leave | None = None
        self._changing = asyncio.Lock()  # the elements of a range rest and resume each for itself
        self._is_named = False
        self._has_ended = False

    async def begin(self) -> None:
        self._leave = await self._enter()
        await self._name(True)

    async def rest(self) -> None:
        async with self._changing:
            # A first death decides nothing, so until then it is not worth two more commits for each call.
            await self._step_out(is_named=self._is_named and not self._trouble.deaths)

    async def resume(self) -> None:
        async with self._changing:
            if not (self._leave or self._has_ended):
                with contextlib.suppress(UnavailableError):  # it must not lose a call's outcome
                    await self.begin()

    async def end(self) -> None:
        self._has_ended = True
        async with self._changing:
            await self._step_out(is_named=False)

    async def _step_out(self, is_named: bool) -> None:
        try:
            with contextlib.suppress(UnavailableError):
                await self._name(is_named)
        finally:
            if leave := self._leave:
                self._leave = None
                leave()

    async def _name(self, is_named: bool) -> None:
        if is_named != self._is_named:
            process = self._process if is_named else None
            await self._journal.commit([NoteTrouble(self._trouble._replace(process=process))])
            self._is_named = is_named
