"""The threads that heavy renders run in, which tenants get in turn."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

# The GIL lets one run at a time; the others keep a render that runs to its limit from holding up the rest.
THREADS = 4

_pool = ThreadPoolExecutor(max_workers=THREADS, thread_name_prefix="template")
_turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


async def run_in_turn(tenant: Hashable, work: Callable[[], T]) -> T:
    """A tenant has one render in the pool at a time, so its next waits behind those of all other tenants."""
    async with _turns.setdefault(tenant, asyncio.Lock()):
        return await asyncio.get_running_loop().run_in_executor(_pool, copy_context().run, work)
