"""Admits work by the bytes that it holds, for each tenant and for the process.

Each piece of work (a message, a request, a batch or an element) has a `Holding`. It asks for bytes before it reads or
parses something large, and gives them all back when it ends. By its size, it is one of three kinds:

- Up to `UNCOUNTED_BYTES`, it is not counted and never waits. The number of such holdings is bounded elsewhere.
- Light work has a pool of its own, with a small part for each tenant, so that it does not wait behind heavy work.
- Heavy work waits for room within its tenant's `Bound` and the process's. Tenants get room in turn.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from math import inf
from typing import NamedTuple, Self

import structlog

from hookline.model.errors import UnavailableError
from hookline.sharing.resting import at_rest
from hookline.sharing.serving import served_tenant
from hookline.sharing.start_window import WaitingElsewhere

UNCOUNTED_BYTES = 64 << 10
IDLE_PROCESS_BYTES = 256 << 20  # the code, the lanes, the caches and the uncounted holdings
SET_APART_BYTES = 512 << 20  # for the idle process, and for the work that exceeds the bounds
NEW_WORK_SHARE = 3 / 4  # of a bound; the rest is for work that has begun to grow into
REPORT_EVERY_S = 10

logger = structlog.get_logger()

current_holding: ContextVar["Holding | None"] = ContextVar("holding", default=None)


class Holding:
    """The bytes of one piece of work. As a context manager it is the `current_holding`, and ends with the block."""

    __slots__ = (
        "_token",
        "awaited_by",
        "counted",
        "has_ended",
        "is_heavy",
        "memory",
        "patience_s",
        "shared",
        "size",
        "tenant",
        "timeouts",
    )

    def __init__(self, memory: "Memory", tenant: str | None, patience_s: float | None = None) -> None:
        self.memory = memory
        self.tenant = tenant
        self.patience_s = patience_s
        self.size = 0
        self.counted = 0  # at most `UNCOUNTED_BYTES` less than its size
        self.is_heavy = False
        self.has_ended = False
        self.awaited_by: dict[Holding, None] = {}  # the work that cannot end before this does
        self.shared: tuple[SharedHolding, ...] = ()  # of the values that it shares with other work
        self.timeouts: tuple[asyncio.Timeout, ...] = ()  # those that stand still while it waits

    def __enter__(self) -> Self:
        self._token = current_holding.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        current_holding.reset(self._token)
        self.end()

    def take_at_once(self, size: int, may_exceed: bool = False) -> bool:
        if self.has_ended or self.size + size <= self.counted + UNCOUNTED_BYTES:
            self.size += size
            return True
        return self.memory.admit(self, size, may_exceed)

    async def take(self, size: int) -> None:
        """Waits for room. With `patience_s`, raises an UnavailableError after that long."""
        if not self.take_at_once(size, may_exceed=True):
            await at_rest(self.memory.wait_for(self, size))

    def give_back(self, size: int) -> None:
        self.size -= size
        if self.counted > self.size:
            self.memory.release(self)

    def end(self) -> None:
        self.has_ended = True
        self.give_back(self.size)
        shared, self.shared = self.shared, ()
        for each in shared:
            each.lose_user(self)

    def is_awaited_by(self, other: "Holding") -> None:
        self.awaited_by[other] = None
        self.memory.serve_waiting()

    def dependents(self) -> Iterator["Holding"]:
        """The holdings that cannot end until this one has, itself first."""
        found, seen = [self], {self}
        for holding in found:
            yield holding
            yield from holding.shared
            found += (other for other in holding.awaited_by if other not in seen)
            seen.update(holding.awaited_by)


class SharedHolding(Holding):
    """The bytes of a value that several pieces of work use. Those are its `awaited_by`."""

    __slots__ = ()

    def lose_user(self, user: Holding) -> None:
        del self.awaited_by[user]
        if not self.awaited_by:
            self.end()


class Bound:
    """A number of bytes that one piece of work at a time may exceed.

    So work that is larger than the bound still runs, and holders that all want more cannot deadlock. That work's
    right passes to whatever it waits for, such as its elements, again one at a time.
    """

    __slots__ = ("_exceeding", "held", "most")

    def __init__(self, most: int) -> None:
        self.most = most
        self.held = 0
        self._exceeding: list[Holding] = []  # each waits for the next

    def fits(self, size: int, is_new: bool) -> bool:
        return self.held + size <= self.most and not (is_new and self._is_closed_to_new_work)

    def may_be_exceeded(self, holding: Holding, is_new: bool) -> bool:
        if is_new:
            return not self._is_closed_to_new_work
        return not self._exceeding or self.is_exceeded_for(holding)

    def is_exceeded_for(self, holding: Holding) -> bool:
        return bool(self._exceeding) and self._exceeding[-1] in holding.dependents()

    def add(self, holding: Holding, size: int) -> None:
        self.held += size
        if self.held > self.most and holding not in self._exceeding[-1:]:
            self._exceeding.append(holding)

    def remove(self, holding: Holding, size: int) -> None:
        self.held -= size
        if self.held <= self.most:
            self._exceeding.clear()
        elif not holding.is_heavy:
            self._exceeding = [other for other in self._exceeding if other is not holding]

    @property
    def _is_closed_to_new_work(self) -> bool:
        return self.held >= self.most * NEW_WORK_SHARE


class _Waiter(NamedTuple):
    holding: Holding
    size: int
    admitted: asyncio.Future[None]


class Memory:
    def __init__(self, limit_bytes: int) -> None:
        """`limit_bytes` is the size at which the process is killed."""
        self.usable_bytes = max(limit_bytes - IDLE_PROCESS_BYTES, limit_bytes // 2)
        self.spare: dict[Holding, None] = {}  # values that nobody uses, kept while nobody needs the room
        self.spooled = Counter[str | None]()  # bytes that wait on disk for room, by tenant
        self._heavy = Bound(max((limit_bytes - SET_APART_BYTES) * 2 // 3, limit_bytes // 4))
        self._heavy_by_tenant: dict[str | None, Bound] = {}
        self._most_heavy_each = self._heavy.most * 3 // 4
        self._light = 0
        self._light_by_tenant = Counter[str | None]()
        self._most_light = limit_bytes // 16
        self._most_light_each = limit_bytes // 256
        self._waiting: dict[str | None, list[_Waiter]] = {}  # in the order of the tenants' turns
        self._reported_at: dict[str | None, float] = {}

    def holding(self, tenant: str | None = None, patience_s: float | None = None) -> Holding:
        """For new work, which the current work waits for. With no tenant, it is whichever is served when it grows."""
        if (outer := current_holding.get()) is None or outer.has_ended:
            return Holding(self, tenant, patience_s)
        holding = Holding(outer.memory, tenant, patience_s)  # a dry run counts in the process around it
        holding.awaited_by[outer] = None
        return holding

    @property
    def is_short(self) -> bool:
        return bool(self._waiting)

    def held_by_tenant(self) -> Counter[str | None]:
        return self._light_by_tenant + Counter({name: bound.held for name, bound in self._heavy_by_tenant.items()})

    def waiting_by_tenant(self) -> Counter[str | None]:
        return Counter({tenant: len(line) for tenant, line in self._waiting.items()})

    def admit(self, holding: Holding, size: int, may_exceed: bool) -> bool:
        """Count `size` more bytes for the holding, if there is room for them."""
        if holding.tenant is None and not holding.counted:
            holding.tenant = served_tenant.get()
        while not (self._admit_as_light(holding, size) or self._admit_as_heavy(holding, size, may_exceed)):
            if not self.spare:
                return False
            next(iter(self.spare)).end()
        holding.size = holding.counted = holding.size + size
        return True

    def release(self, holding: Holding) -> None:
        """Stop counting what the holding has given back."""
        kept = holding.size if holding.size > UNCOUNTED_BYTES else 0
        size, holding.counted = holding.counted - kept, kept
        if not holding.is_heavy:
            self._add_light(holding.tenant, -size)
            return
        holding.is_heavy = kept > 0
        self._heavy.remove(holding, size)
        (own := self._heavy_by_tenant[holding.tenant]).remove(holding, size)
        if not own.held:
            del self._heavy_by_tenant[holding.tenant]
        self.serve_waiting()

    async def wait_for(self, holding: Holding, size: int) -> None:
        if holding.take_at_once(size, may_exceed=True):  # room may have come while it went to rest
            return
        loop = asyncio.get_running_loop()
        waiter = _Waiter(holding, size, loop.create_future())
        line = self._waiting.setdefault(holding.tenant, [])
        # Work that holds bytes goes first: the sooner it ends, the sooner there is room.
        line.insert(0 if holding.is_heavy else len(line), waiter)
        self._report(holding, size)
        stopped = [(each, when - loop.time()) for each in holding.timeouts if (when := each.when()) is not None]
        stopped = [(each, left_s) for each, left_s in stopped if not each.expired()]
        for timeout, _ in stopped:
            timeout.reschedule(None)
        try:
            async with asyncio.timeout(holding.patience_s):
                with WaitingElsewhere():
                    await waiter.admitted
        except TimeoutError:
            raise UnavailableError("there is no memory for this at the moment (HOOKLINE_MEMORY_LIMIT_BYTES)") from None
        finally:
            for timeout, left_s in stopped:
                timeout.reschedule(loop.time() + left_s)

    def serve_waiting(self) -> None:
        """Admit one waiter of each tenant in turn, until none fits."""
        while self._waiting and sum([self._serve_one(tenant) for tenant in list(self._waiting)]):
            pass

    def _serve_one(self, tenant: str | None) -> bool:
        line = self._waiting.get(tenant, [])
        for place, (holding, size, admitted) in enumerate(line):
            if admitted.done() or holding.take_at_once(size, may_exceed=True):
                if not admitted.done():
                    admitted.set_result(None)
                del line[place], self._waiting[tenant]
                if line:
                    self._waiting[tenant] = line
                return True
        return False

    def _admit_as_light(self, holding: Holding, size: int) -> bool:
        more = holding.size + size - holding.counted
        room = min(self._most_light - self._light, self._most_light_each - self._light_by_tenant[holding.tenant])
        if holding.is_heavy or more > room:
            return False
        self._add_light(holding.tenant, more)
        return True

    def _admit_as_heavy(self, holding: Holding, size: int, may_exceed: bool) -> bool:
        more = holding.size + size - (holding.counted if holding.is_heavy else 0)
        own, whole = self._heavy_by_tenant.get(holding.tenant) or Bound(self._most_heavy_each), self._heavy
        is_new = not any(each.is_heavy for each in holding.dependents())
        for bound, as_new in ((own, is_new), (whole, is_new and own.held > 0)):
            if not (
                bound.fits(more, as_new)
                or (may_exceed and (bound.may_be_exceeded(holding, as_new) or whole.is_exceeded_for(holding)))
            ):
                return False
        if not holding.is_heavy:
            self._add_light(holding.tenant, -holding.counted)
        holding.is_heavy, self._heavy_by_tenant[holding.tenant] = True, own
        own.add(holding, more)
        whole.add(holding, more)
        return True

    def _add_light(self, tenant: str | None, size: int) -> None:
        self._light += size
        self._light_by_tenant[tenant] += size
        if not self._light_by_tenant[tenant]:
            del self._light_by_tenant[tenant]

    def _report(self, holding: Holding, size: int) -> None:
        since = time.monotonic() - REPORT_EVERY_S
        if self._reported_at.get(tenant := holding.tenant, -inf) < since:
            self._reported_at = {name: at for name, at in self._reported_at.items() if at >= since}
            self._reported_at[tenant] = time.monotonic()
            held = self.held_by_tenant()
            logger.warning(
                "memory.waiting",
                tenant=tenant,
                wanted_bytes=size,
                tenant_bytes=held[tenant],
                process_bytes=held.total(),
                largest_tenant=max(held, key=held.__getitem__, default=None),
            )
