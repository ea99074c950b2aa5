"""Turns at reading through many rows, so that one tenant's scans leave the database and the CPU to the others."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic
from typing import Self

from hookline.sharing.turns import Turns

SHORT_ROWS = 1_000  # a query is a scan once it has read more


class Scans:
    """What the queries of one process share."""

    def __init__(self) -> None:
        self.short_steps = Turns(places=16, most_each=4)
        self.long_steps = Turns(places=2, most_each=1)
        # A scan holds memory between its steps. And a tenant's scans should end one by one, and not all at the last.
        self.under_way = Turns(places=64, most_each=2)

    def effort(self, tenant: str, most_s: float = math.inf) -> "Effort":
        return Effort(self, tenant, most_s)


class Effort:
    """The steps of one query, and the time that they take. Waiting for a turn is not part of that time."""

    def __init__(self, scans: Scans, tenant: str, most_s: float) -> None:
        self.most_s = most_s
        self._scans = scans
        self._tenant = tenant
        self._rows = 0
        self._is_under_way = False
        self._left_s = most_s
        self._deadline_s = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.rest()

    @property
    def is_overdue(self) -> bool:
        """To be asked during a step."""
        return monotonic() > self._deadline_s

    def count(self, rows: int) -> None:
        self._rows += rows

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """A turn for one bounded piece of work. Steps do not nest."""
        is_scan = self._rows > SHORT_ROWS
        if is_scan and not self._is_under_way:
            await self._scans.under_way.take(self._tenant)
            self._is_under_way = True
        async with (self._scans.long_steps if is_scan else self._scans.short_steps).place(self._tenant):
            self._deadline_s = monotonic() + self._left_s
            try:
                yield
            finally:
                self._left_s = self._deadline_s - monotonic()

    def rest(self) -> None:
        """Lets another scan begin. The next step, if there is one, waits behind it."""
        if self._is_under_way:
            self._is_under_way = False
            self._scans.under_way.give_back(self._tenant)
