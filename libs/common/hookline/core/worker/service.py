"""The workers and background loops that make up one service."""

from collections.abc import Callable, Coroutine, Sequence
from typing import NamedTuple

from hookline.core.worker.worker import Worker

Chore = Callable[[], Coroutine[None, None, None]]


class Service(NamedTuple):
    """What a process runs until it is cancelled."""

    workers: Sequence[Worker]
    chores: Sequence[Chore] = ()
