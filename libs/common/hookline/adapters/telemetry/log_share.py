"""Bounds the log lines about one tenant. They are written on the event loop, and a log store has limits too."""

import threading
import time
from collections import Counter
from collections.abc import Callable

import structlog

MOST_LINES_A_SECOND = 100  # of one tenant and event key


class LogShare:
    """A processor. The next line of that tenant and key says in `left_out` how many were dropped before it."""

    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s = now_s
        self._second = 0
        self._written = Counter[tuple[str, str]]()
        self._left_out = Counter[tuple[str, str]]()
        self._counting = threading.Lock()

    def __call__(self, logger: object, level: str, line: structlog.typing.EventDict) -> structlog.typing.EventDict:
        if not (tenant := line.get("tenant")):
            return line
        kind = tenant, line["event"]
        with self._counting:
            if self._second != (second := int(self._now_s())):
                self._second = second
                self._written.clear()
            if self._written[kind] >= MOST_LINES_A_SECOND:
                self._left_out[kind] += 1
                raise structlog.DropEvent
            self._written[kind] += 1
            if left_out := self._left_out.pop(kind, 0):
                line["left_out"] = left_out
        return line
