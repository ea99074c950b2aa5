"""Stands between the services and an S3 server, to make the file store slow or to fail its reads."""

import asyncio
from contextlib import closing, suppress
from threading import Thread

from local_cluster.ports import HOST, free_port

REFUSAL = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
METHODS = (b"GET /", b"PUT /", b"POST /", b"HEAD /", b"DELETE /")


class StoreProxy:
    def __init__(self, store_port: int) -> None:
        self.port = free_port()
        self.delay_s = 0.0  # before each request
        self.fails_reads = False
        self._store_port = store_port

    def start(self) -> None:
        """In a thread, so that it answers while the benchmark waits for the services to start."""
        Thread(target=asyncio.run, args=(self._listen(),), daemon=True).start()

    async def _listen(self) -> None:
        await (await asyncio.start_server(self._serve, HOST, self.port)).serve_forever()

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        replies, store = await asyncio.open_connection(HOST, self._store_port)
        replying = asyncio.create_task(_copy(replies, client))
        with closing(client), closing(store), suppress(ConnectionError):
            while piece := await requests.read(1 << 20):
                if self.fails_reads and piece.startswith(b"GET /"):
                    client.write(REFUSAL)
                    break
                if piece.startswith(METHODS):
                    await asyncio.sleep(self.delay_s)
                store.write(piece)
                await store.drain()
        await replying


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with closing(target), suppress(ConnectionError):
        while (piece := await source.read(1 << 20)) and not target.is_closing():
            target.write(piece)
            await target.drain()
