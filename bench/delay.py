"""A proxy on loopback that stands for the network between two machines. It is lean, since it shares their cores."""

import asyncio
import selectors
import sys
from pathlib import Path
from typing import cast

from local_cluster.ports import HOST, free_port, is_listening
from local_cluster.postgres import Postgres
from local_cluster.process import Command, Process

ROUND_TRIP_MS = 2.5


class DistantPostgres(Process):
    """Its `url` leads to the given server, ROUND_TRIP_MS away."""

    def __init__(self, data_dir: Path, postgres: Postgres) -> None:
        super().__init__("delay", data_dir, free_port())
        self._target_port = postgres.port
        self.url = postgres.url.replace(f":{postgres.port}/", f":{self.port}/")

    def prepare(self) -> Command:
        return Command([sys.executable, __file__, str(self.port), str(self._target_port)])

    def is_ready(self) -> bool:
        return is_listening(self.port)


class _End(asyncio.Protocol):
    """Passes what it receives to the other end, half a round trip later."""

    transport: asyncio.Transport
    other: "_End"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        asyncio.get_running_loop().call_later(ROUND_TRIP_MS / 2_000, self.other.transport.write, data)

    def connection_lost(self, _: Exception | None) -> None:
        asyncio.get_running_loop().call_later(ROUND_TRIP_MS / 2_000, self.other.transport.close)


class _Client(_End):
    def __init__(self, target_port: int) -> None:
        self._target_port = target_port
        self.other = _End()
        self.other.other = self

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.transport.pause_reading()
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self) -> None:
        await asyncio.get_running_loop().create_connection(lambda: self.other, HOST, self._target_port)
        self.transport.resume_reading()


async def _serve(port: int, target_port: int) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: _Client(target_port), HOST, port)
    await server.serve_forever()


if __name__ == "__main__":
    # Other selectors round their waits up to whole milliseconds.
    asyncio.SelectorEventLoop(selectors.SelectSelector()).run_until_complete(_serve(*map(int, sys.argv[1:])))
