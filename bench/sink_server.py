"""The server that the contestants' steps call, in a process of its own. It also takes traces, and discards them."""

import asyncio
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import uvloop
from aiohttp import web

from local_cluster.ports import HOST, free_port, is_listening
from local_cluster.process import Command, Process

PADDING = "x" * 170  # which brings a call's body to about 200 bytes


class SinkServer(Process):
    def __init__(self, data_dir: Path, name: str = "sink") -> None:
        super().__init__(name, data_dir, free_port())
        self.url = f"http://{HOST}:{self.port}"

    def prepare(self) -> Command:
        return Command([sys.executable, __file__, str(self.port)])

    def is_ready(self) -> bool:
        return is_listening(self.port)


class SinkClient(NamedTuple):
    session: aiohttp.ClientSession
    url: str

    async def send(self, label: str) -> Any:
        return await self._ask("POST", "/", {"id": label, "pad": PADDING})

    async def wait_for(self, calls: int) -> None:
        await self._ask("GET", f"/wait?calls={calls}")

    async def trace_bytes(self) -> int:
        return int(await self._ask("GET", "/trace-bytes"))

    async def check_and_forget(self, labels: Iterable[str]) -> None:
        got, wanted = Counter(await self._ask("DELETE", "/labels")), Counter(labels)
        if got != wanted:
            missing, extra = (wanted - got).total(), (got - wanted).total()
            raise SystemExit(f"The sink missed {missing:,} of {wanted.total():,} calls, and got {extra:,} too many")

    async def _ask(self, method: str, path: str, body: object = None) -> Any:
        async with self.session.request(method, self.url + path, json=body, raise_for_status=True) as response:
            return await response.json()


class _Recorder:
    def __init__(self) -> None:
        self._labels: list[str] = []
        self._trace_bytes = 0
        self._awaited_calls = 0
        self._arrived = asyncio.Event()

    async def answer(self, request: web.BaseRequest) -> web.Response:
        match request.method, request.path:
            case "POST", "/":
                self._labels.append((await request.json())["id"])
                if len(self._labels) == self._awaited_calls:
                    self._arrived.set()
                return web.Response(body=b'{"ok":true}', content_type="application/json")
            case "GET", "/wait":
                self._awaited_calls = int(request.query["calls"])
                self._arrived.clear()
                if len(self._labels) < self._awaited_calls:
                    await self._arrived.wait()
                return web.json_response(len(self._labels))
            case "DELETE", "/labels":
                labels, self._labels = self._labels, []
                return web.json_response(labels)
            case "POST", "/v1/traces" | "/v1/metrics" | "/v1/logs":
                size = sum([len(chunk) async for chunk in request.content.iter_any()])
                self._trace_bytes += size if request.path == "/v1/traces" else 0
                return web.Response(content_type="application/x-protobuf")
            case "GET", "/trace-bytes":
                return web.json_response(self._trace_bytes)
        return web.Response(status=404)


async def _serve(port: int) -> None:
    answer = web.Server(_Recorder().answer, access_log=None)
    server = await asyncio.get_running_loop().create_server(answer, HOST, port, backlog=2048)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
