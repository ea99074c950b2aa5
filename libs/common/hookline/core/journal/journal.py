"""Group commit: the transitions that arrive during one transaction are written together in the next."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database, UnknownCommitError
from hookline.adapters.database.places import Reserve, reserved
from hookline.core.journal.observer import CommitObserver
from hookline.core.journal.receipts import Receipts
from hookline.core.journal.writes import ConflictError, Group, OutboxRow, Transition, Write
from hookline.model.errors import UnavailableError
from hookline.sharing.serving import for_everyone

MOST_GROUP_WRITES = 4_000
MOST_GROUP_BYTES = 4 << 20
ASK_AGAIN_S = 0.2


class _Waiting(NamedTuple):
    writes: Transition
    outcome: asyncio.Future[None]

    def settle(self, error: BaseException | None = None) -> None:
        if self.outcome.done():  # its caller was cancelled
            return
        if error:
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(None)


class _GuardsLostError(Exception):
    def __init__(self, writes: Sequence[Write]) -> None:
        self.lost = {id(write) for write in writes}


class Journal:
    """A process's only writer of transitions. Each caller waits, so the queue is as bounded as the callers are."""

    def __init__(
        self,
        database: Database,
        clock: Clock,
        send: Callable[[list[OutboxRow]], None],
        observer: CommitObserver | None = None,
    ) -> None:
        self._database = database
        self._clock = clock
        self._send = send
        self._observer = observer or CommitObserver()
        self._receipts = Receipts(database)
        self._queue: deque[_Waiting] = deque()
        self._writer: asyncio.Task[None] | None = None

    async def commit(self, transition: Transition) -> None:
        """Write all of it or, raising ConflictError or UnavailableError, none of it."""
        waiting = _Waiting(transition, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_queue(), context=for_everyone())
        try:
            await waiting.outcome
        except Exception as error:
            self._observer.refused(error)
            raise

    async def close(self) -> None:
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])

    async def _write_queue(self) -> None:
        while self._queue:
            with reserved(Reserve.JOURNAL):
                await self._settle(self._next_group())

    def _next_group(self) -> list[_Waiting]:
        """Take transitions from the queue. One that shares a guard with an earlier one stays for a later group."""
        group: list[_Waiting] = []
        later: list[_Waiting] = []
        taken: set[Hashable] = set()
        writes = size = 0
        while self._queue and writes < MOST_GROUP_WRITES and size < MOST_GROUP_BYTES:
            waiting = self._queue.popleft()
            guards = [guard for write in waiting.writes if (guard := write.guard()) is not None]
            (group if taken.isdisjoint(guards) else later).append(waiting)
            taken.update(guards)
            writes += len(waiting.writes)
            size += sum(write.size() for write in waiting.writes)
        self._queue.extendleft(reversed(later))
        return group

    async def _settle(self, group: list[_Waiting]) -> None:
        """Commit the group. A transition that cannot be written fails alone, and the rest try again without it."""
        writes, began_us = [write for waiting in group for write in waiting.writes], self._clock.now_us()
        try:
            await self._write(writes)
        except _GuardsLostError as conflict:
            others = []
            for waiting in group:
                if lost := next((write for write in waiting.writes if id(write) in conflict.lost), None):
                    waiting.settle(ConflictError(lost))
                else:
                    others.append(waiting)
            self._queue.extendleft(reversed(others))
        except Exception as error:
            if len(group) == 1 or isinstance(error, UnavailableError):
                for waiting in group:
                    waiting.settle(error)
            else:
                await self._settle(group[: len(group) // 2])
                await self._settle(group[len(group) // 2 :])
        else:
            for waiting in group:
                waiting.settle()
            self._observer.committed(writes, len(group), (self._clock.now_us() - began_us) / 1e6)

    async def _write(self, writes: list[Write]) -> None:
        try:
            async with self._database.transaction() as connection:
                group = Group(connection, self._clock)
                await _apply(group, writes)
                receipt = self._receipts.write(group)
                await connection.write_together(group.closing)
        except UnknownCommitError:
            if not await self._was_committed(receipt):
                self._receipts.settle(receipt, is_committed=False)
                raise
        self._receipts.settle(receipt, is_committed=True)
        self._send(group.to_send)

    async def _was_committed(self, receipt: str) -> bool:
        """Ask until the database answers. Transitions that are queued meanwhile fail as unavailable."""
        while True:
            try:
                return await self._receipts.is_committed(receipt)
            except UnavailableError as error:
                while self._queue:
                    self._queue.popleft().settle(error)
            await asyncio.sleep(ASK_AGAIN_S)


async def _apply(group: Group, writes: list[Write]) -> None:
    """Apply the writes a class at a time, in the order of locks: by `turn`, and then by the class's name."""
    by_class: defaultdict[type[Write], list[Write]] = defaultdict(list)
    while writes or by_class:
        for write in writes:
            by_class[type(write)].append(write)
        kind = min(by_class, key=lambda kind: (kind.turn, kind.__name__))
        if lost := list(await kind.apply(group, by_class.pop(kind))):
            raise _GuardsLostError(lost)
        writes, group.consequences = group.consequences, []
