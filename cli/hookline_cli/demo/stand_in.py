"""A local server that plays whatever system the example jobs call."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator

from aiohttp import web

from hookline.model.values import JsonObject
from hookline_cli.demo.script import Script
from hookline_cli.hosting import listen


class StandIn:
    def __init__(self, url: str) -> None:
        self.url = url
        self.calls: list[JsonObject] = []
        self._outages: Counter[str] = Counter()
        self._answers: JsonObject = {}

    def follow(self, script: Script) -> None:
        self._outages, self._answers = Counter(script.outages), script.answers

    async def answer(self, request: web.BaseRequest) -> web.Response:
        body = await request.json() if request.content_type == "application/json" else await request.text()
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.calls.append({"request": f"{request.method} {request.path}", "body": body, "headers": headers})
        if self._outages[request.path] > 0:
            self._outages[request.path] -= 1
            return web.Response(status=503, text="down for maintenance")
        return web.json_response(self._answers.get(request.path, {"ok": True}))


@contextlib.asynccontextmanager
async def standing_in() -> AsyncIterator[StandIn]:
    with listen("127.0.0.1", 0) as listener:
        stand_in = StandIn(f"http://127.0.0.1:{listener.getsockname()[1]}")
        runner = web.ServerRunner(web.Server(stand_in.answer, access_log=None))
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield stand_in
        finally:
            await runner.cleanup()
