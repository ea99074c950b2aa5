import threading

import pytest

from hookline.model.slicing import PIECE_SIZE
from hookline.model.values import dump_json
from hookline_gateway.api.protocol import exchange


@pytest.mark.parametrize(("items", "is_heavy"), [(3, False), (PIECE_SIZE, True)])
async def test_only_a_large_reply_is_written_as_heavy_work_and_it_keeps_its_headers(monkeypatch, items, is_heavy):
    body, threads, sent = {"items": list(range(items))}, [], []

    def write(value):
        threads.append(threading.current_thread())
        return dump_json(value)

    async def send(message):
        sent.append(message)

    monkeypatch.setattr(exchange, "dump_json", write)
    await exchange.reply(body, 201, {"ETag": '"1"'})({"type": "http"}, None, send)
    text = dump_json(body).encode()
    assert (sent[0]["status"], sent[1]["body"]) == (201, text)
    headers = [(b"content-length", b"%d" % len(text)), (b"content-type", b"application/json"), (b"etag", b'"1"')]
    assert sorted(sent[0]["headers"]) == headers
    assert (threads != [threading.current_thread()]) == is_heavy
