"""A request that is written straight to its connection is as aiohttp's session would send and read it."""

import asyncio
import re
from ipaddress import ip_network

import pytest

from hookline.adapters.http import direct
from hookline.adapters.http.client import HttpClient
from hookline.adapters.http.exchange import Request, RequestError
from hookline.model.limits import Limits

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


async def exchanged(method, path, headers, body, answer):
    """Makes the request twice. Gives what the server got, on how many connections, and what the client made of it."""
    requests, connections, outcomes = [], [], []

    async def serve(reader, writer):
        connections.append(writer)
        while head := await reader.readline():
            head += await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"Content-Length: (\d+)", head)
            first, *others = head.replace(str(port).encode(), b"PORT").split(b"\r\n")
            requests.append((first, sorted(others), await reader.readexactly(int(length[1]) if length else 0)))
            writer.write(answer.removesuffix(b"CLOSE"))
            if answer.endswith(b"CLOSE"):
                break
        writer.close()

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0) as server,
        HttpClient([ip_network("127.0.0.1/32")], Limits(max_response_bytes=1_000)) as client,
    ):
        port = server.sockets[0].getsockname()[1]
        for _ in range(2):
            request = Request(method, f"http://127.0.0.1:{port}{path}", headers, body)
            try:
                outcomes.append((await client.send(request, timeout_s=20, accepts=lambda status: status < 300))[:3])
            except RequestError as error:
                outcomes.append((str(error).partition("failed: ")[2], error.retryable, error.silence, error.diagnosis))
    return requests, len(connections), outcomes


async def check(monkeypatch, *exchange):
    with monkeypatch.context() as patch:
        patch.setattr("aiohttp.ClientSession.request", None)
        found = await exchanged(*exchange)
    monkeypatch.setattr(direct, "MOST_BODY_BYTES", -1)
    assert found == await exchanged(*exchange)
    assert len(found[0]) >= 2


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE", "OPTIONS", "PURGE"])
@pytest.mark.parametrize("body", [None, b"", b"\xff\r\n"])
async def test_methods_and_bodies(monkeypatch, method, body):
    await check(monkeypatch, method, "/", {}, body, OK)


@pytest.mark.parametrize("path", ["", "?a=1", "/a b/é%2F?q=%zz&r#gone", "//x/../y?"])
@pytest.mark.parametrize(
    "headers",
    [
        {"accept": "text/csv", "USER-AGENT": "mine", "Accept-Encoding": "br"},
        {"Content-Type": "a/b", "X-Name": "Zoë\t€", "Cookie": "a=b; c", "X-Empty": ""},
    ],
)
async def test_paths_and_headers(monkeypatch, path, headers):
    await check(monkeypatch, "POST", path, headers, b"{}", OK)


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\n"),
        ("GET", b"HTTP/1.1 204 No Content\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\n"),
        ("GET", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK),
        ("GET", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n"),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nPolicy: " + b"x" * 20_000 + b"\r\n\r\n"),
        ("GET", b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"),
        ("GET", b"HTTP/1.0 200 OK\r\n\r\nuntil the endCLOSE"),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\ntoo much to come"),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshortCLOSE"),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n"),
        ("POST", b"HTTP/1.1 307 Again\r\nLocation: /\r\nContent-Length: 9\r\n\r\nunsent"),
        ("GET", b"220 this is mail\r\n\r\n"),
        ("GET", b"CLOSE"),
    ],
    ids=lambda value: repr(value[:50]),
)
async def test_answers(monkeypatch, method, answer):
    await check(monkeypatch, method, "/", {}, None, answer)


async def test_a_header_is_sent_once_though_the_job_has_it_twice_or_it_is_the_host():
    [(_, lines, _), _], _, _ = await exchanged("GET", "/", {"X-Key": "1", "x-key": "2"}, None, OK)
    assert [line for line in lines if b"x-key" in line.lower()] == [b"x-key: 2"]
    [(_, lines, _), _], _, _ = await exchanged("GET", "/", {"host": "other"}, None, OK)
    assert [line.lower() for line in lines if b"host" in line.lower()] == [b"host: other"]
