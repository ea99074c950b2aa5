"""A local server that plays whatever system the example jobs call."""

import contextlib
import mimetypes
import time
from collections import Counter
from collections.abc import AsyncIterator

from aiohttp import web

from hookline.model.values import JsonObject, dump_json
from hookline_cli.demo.script import Example
from hookline_cli.hosting import listen


class StandIn:
    def __init__(self, url: str) -> None:
        self.url = url
        self.calls: list[JsonObject] = []
        self._outages: Counter[str] = Counter()

    def follow(self, example: Example) -> None:
        self._outages, self._example = Counter(example.script.outages), example

    async def answer(self, request: web.BaseRequest) -> web.Response:
        body = await request.json() if request.content_type == "application/json" else await request.text()
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.calls.append({"request": f"{request.method} {request.path}", "body": body, "headers": headers})
        if self._outages[request.path] > 0:
            self._outages[request.path] -= 1
            return web.Response(status=503, text="down for maintenance")
        folder, script = self._example
        if request.path.endswith("/chat/completions") and isinstance(body, dict):
            return _complete_chat(body, script.model_answers)
        if name := script.answer_files.get(request.path):
            return web.Response(body=(folder / name).read_bytes(), content_type=mimetypes.guess_type(name)[0])
        return web.json_response(script.answers.get(request.path, {"ok": True}))


def _complete_chat(question: JsonObject, answers: JsonObject) -> web.Response:
    """Speaks OpenAI's protocol, with scripted answers. It counts words as tokens."""
    asked = dump_json([message for message in question["messages"] if message["role"] == "user"])
    if (cue := next((cue for cue in answers if cue in asked), None)) is None:
        return web.json_response({"error": {"message": "the script has no answer to this question"}}, status=400)
    content = dump_json(answers[cue])
    taken, given = len(asked.split()), len(content.split())
    return web.json_response(
        {
            "id": "chat-1",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": question["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}],
            "usage": {"prompt_tokens": taken, "completion_tokens": given, "total_tokens": taken + given},
        }
    )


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
