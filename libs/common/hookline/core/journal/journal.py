"""Group commit: the transitions that arrive during one transaction are written together in the next.

Tenants have equal shares of a group. What would hold up the shared commit is committed apart, on another connection:
a transition that is larger than a group, and those of a tenant whose rows are locked or whose values are refused.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from operator import attrgetter

import structlog
from cachetools import TTLCache
from msgspec import Struct

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database, LockedError, SlowStatementError, is_down, unless_too_slow
from hookline.adapters.database.places import Reserve
from hookline.core.journal.committer import Committer, GuardsLostError
from hookline.core.journal.observer import CommitObserver
from hookline.core.journal.retry_lines import RetryLines
from hookline.core.journal.writes import ConflictError, OutboxRow, Transition
from hookline.model.times import NEVER
from hookline.sharing.lines import Lines, Shares, halves, joined
from hookline.sharing.serving import for_everyone, served_tenant

MOST_GROUP_WRITES = 1_000
MOST_GROUP_BYTES = 1 << 20

SHARED_LIMITS_MS = {"lock_timeout": 200, "statement_timeout": 2_000}
APART_LIMITS_MS = {"lock_timeout": 500}
MOST_LOCK_WAITS_APART = 10

# A shared group is tried again, in parts, until its failures have cost this much. A quick failure costs 1.
PATIENCE = 10
_COSTS: dict[type[Exception], int] = {LockedError: 4, SlowStatementError: PATIENCE}

KEEP_APART_MS = 5_000
MOST_KEPT_APART = 10_000

logger = structlog.get_logger()


class _Waiting(Struct, frozen=True):
    writes: Transition
    weight: float  # as a part of a full group
    outcome: asyncio.Future[None]


class Journal:
    """A process's only writer of transitions. Each caller waits, so the queue is as bounded as the callers are."""

    def __init__(
        self,
        database: Database,
        clock: Clock,
        send: Callable[[list[OutboxRow]], None],
        observer: CommitObserver | None = None,
    ) -> None:
        self._clock = clock
        self._send = send
        self._observer = observer or CommitObserver()
        self._shared = Committer(database, clock, Reserve.JOURNAL, SHARED_LIMITS_MS, self._fail_queued)
        self._apart = Committer(database, clock, Reserve.COMMITS_APART, APART_LIMITS_MS, self._fail_queued)
        self._apart.in_steps_until = NEVER
        self._lines = Lines[_Waiting](attrgetter("weight"))
        self._kept_apart = TTLCache[str | None, bool](MOST_KEPT_APART, KEEP_APART_MS, clock.now_ms)
        self._retry_lines = RetryLines()
        self._writer: asyncio.Task[None] | None = None
        self._writers_apart: dict[str | None, asyncio.Task[None]] = {}

    async def commit(self, transition: Transition) -> None:
        """Write all of it or, raising an error such as ConflictError or UnavailableError, none of it."""
        size = sum([write.size() for write in transition])
        weight = max(len(transition) / MOST_GROUP_WRITES, size / MOST_GROUP_BYTES)
        waiting = _Waiting(transition, weight, asyncio.get_running_loop().create_future())
        self._lines.add(served_tenant.get(), waiting)
        self._start_writer()
        try:
            await waiting.outcome
        except Exception as error:
            self._observer.refused(error)
            self._retry_lines.end_turn()
            if isinstance(error, ConflictError) and error.write.is_retried_in_turn():
                await self._retry_lines.wait_for_turn(error.write.guard())
            raise
        self._retry_lines.end_turn()

    def commit_in_steps(self) -> None:
        """For callers who must hear of an outage at once.

        A server that goes silent then fails a group at its first step. Had the group been one statement, its callers
        would wait for the server's return, to learn whether it committed.
        """
        self._shared.in_steps_until = NEVER

    async def close(self) -> None:
        if writers := [task for task in (self._writer, *self._writers_apart.values()) if task]:
            for writer in writers:
                writer.cancel()
            await asyncio.wait(writers)

    def _start_writer(self) -> None:
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_lines(), context=for_everyone())

    async def _write_lines(self) -> None:
        while self._lines:
            shared = {}
            for tenant, share in self._next_group().items():
                # A tenant's share ends with the transition that fills it.
                if tenant in self._kept_apart or share[-1].weight > 1:
                    self._start_apart(tenant, share)
                else:
                    shared[tenant] = share
            await self._commit_shared(shared)

    def _next_group(self) -> Shares[_Waiting]:
        """A transition that shares a guard with an earlier one stays for a later group."""
        group: Shares[_Waiting] = {}
        taken: set[Hashable] = set()
        for tenant, share in self._lines.take().items():
            later: list[_Waiting] = []
            for waiting in share:
                guards = [guard for write in waiting.writes if (guard := write.guard()) is not None]
                (group.setdefault(tenant, []) if taken.isdisjoint(guards) else later).append(waiting)
                taken.update(guards)
            self._lines.put_back(tenant, later)
        return group

    async def _commit_shared(self, group: Shares[_Waiting]) -> None:
        """After a failure, the rest try again without newcomers, which could bring the next failure with them."""
        parts, patience = [group], PATIENCE
        while parts:
            if not (part := parts.pop()):
                continue
            try:
                await self._write(self._shared, joined(part))
                continue
            except GuardsLostError as conflict:
                patience -= 1
                again = _without_losers(part, conflict)
            except Exception as error:
                patience -= _COSTS.get(type(error), 1)
                again = self._narrowed(part, error)
            if patience > 0:
                parts += reversed(again)
            else:
                for tenant, share in (item for each in again for item in each.items()):
                    self._start_apart(tenant, share)

    def _narrowed(self, part: Shares[_Waiting], error: Exception) -> list[Shares[_Waiting]]:
        """What to try next, to find the tenant that an error is due to."""
        if is_down(error):
            _settle(joined(part), error)
        elif len(part) > 1:
            return [dict(half) for half in halves(part.items())]
        else:
            [(tenant, share)] = part.items()
            self._keep_apart(tenant, error)
            self._start_apart(tenant, share)
        return []

    def _keep_apart(self, tenant: str | None, error: Exception) -> None:
        if tenant not in self._kept_apart:
            logger.warning("journal.tenant_kept_apart", tenant=tenant, error=type(error).__name__)
        self._kept_apart[tenant] = True

    def _start_apart(self, tenant: str | None, share: list[_Waiting]) -> None:
        """The tenant's later transitions wait, so that they neither overtake these nor meet their locks."""
        self._lines.hold(tenant)
        self._writers_apart[tenant] = asyncio.create_task(self._commit_apart(tenant, share))

    async def _commit_apart(self, tenant: str | None, share: list[_Waiting]) -> None:
        """Halves the share until a transition that cannot be written fails alone."""
        parts, lock_waits = deque([share]), 0
        while parts:
            if not (part := parts.popleft()):
                continue
            write = partial(self._write, self._apart, part)
            try:
                await (write() if len(part) > 1 else unless_too_slow(write, tenant))
            except GuardsLostError as conflict:
                parts.append(_survivors(part, conflict))
            except Exception as error:
                if not is_down(error):
                    self._keep_apart(tenant, error)
                lock_waits += (is_locked := isinstance(error, LockedError))
                if lock_waits < MOST_LOCK_WAITS_APART if is_locked else len(part) > 1 and not is_down(error):
                    parts += halves(part)
                else:
                    _settle(part, error)
        del self._writers_apart[tenant]
        self._lines.release(tenant)
        self._start_writer()

    async def _write(self, committer: Committer, group: list[_Waiting]) -> None:
        writes, began_us = [write for waiting in group for write in waiting.writes], self._clock.now_us()
        self._send(await committer.write(writes))
        _settle(group)
        self._observer.committed(writes, len(group), (self._clock.now_us() - began_us) / 1e6)

    def _fail_queued(self, error: Exception) -> None:
        _settle(self._lines.drain(), error)


def _settle(group: Iterable[_Waiting], error: Exception | None = None) -> None:
    for waiting in group:
        if waiting.outcome.done():  # its caller was cancelled
            continue
        if error:
            waiting.outcome.set_exception(error)
        else:
            waiting.outcome.set_result(None)


def _survivors(share: list[_Waiting], conflict: GuardsLostError) -> list[_Waiting]:
    """Fails the transitions that lost a guard, and returns the others."""
    others = []
    for waiting in share:
        if lost := next((write for write in waiting.writes if id(write) in conflict.lost), None):
            _settle([waiting], ConflictError(lost))
        else:
            others.append(waiting)
    return others


def _without_losers(part: Shares[_Waiting], conflict: GuardsLostError) -> list[Shares[_Waiting]]:
    """The tenants that lost nothing, and then what is left of the others, who are the likeliest to lose again."""
    clean: Shares[_Waiting] = {}
    contended: Shares[_Waiting] = {}
    for tenant, share in part.items():
        if survivors := _survivors(share, conflict):
            (clean if len(survivors) == len(share) else contended)[tenant] = survivors
    return [clean, contended]
