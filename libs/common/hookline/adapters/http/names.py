"""Looks up hosts' names for jobs' calls, so that one tenant's names that hang keep no other look-up waiting."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cachetools import TTLCache

from hookline.sharing.serving import served_tenant
from hookline.sharing.turns import Turns

MOST_LOOKUPS = 512
MOST_LOOKUPS_EACH = 4
MOST_NAMES = 10_000
KEEP_S = 10

Address = tuple[socket.AddressFamily, str]


class Names:
    """The system's resolver blocks a thread until it gives up, and the event loop has only a few for everything."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MOST_LOOKUPS, thread_name_prefix="names")
        self._turns = Turns(MOST_LOOKUPS, MOST_LOOKUPS_EACH)
        self._known = TTLCache[tuple[str, int], list[Address]](MOST_NAMES, KEEP_S)
        self._under_way: dict[tuple[str, int], asyncio.Future[list[Address]]] = {}

    async def look_up(self, host: str, family: socket.AddressFamily) -> list[Address]:
        """Callers share a look-up only once it has a thread, so nobody waits for another tenant's turn."""
        key, tenant = (host, family), served_tenant.get()
        if not (known := self._known.get(key)) and key not in self._under_way:
            await self._turns.take(tenant)
            if (known := self._known.get(key)) or key in self._under_way:
                self._turns.give_back(tenant)
            else:
                self._under_way[key] = asyncio.get_running_loop().run_in_executor(self._threads, _ask_system, *key)
                self._under_way[key].add_done_callback(partial(self._note, key, tenant))
        # The thread goes on when a caller gives up, and so keeps its place.
        return known or await asyncio.shield(self._under_way[key])

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _note(self, key: tuple[str, int], tenant: str | None, lookup: asyncio.Future[list[Address]]) -> None:
        del self._under_way[key]
        if not lookup.exception():
            self._known[key] = lookup.result()
        self._turns.give_back(tenant)


def _ask_system(host: str, family: int) -> list[Address]:
    found = socket.getaddrinfo(host, None, family, socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
    return [(its_family, str(address[0])) for its_family, *_, address in found]
