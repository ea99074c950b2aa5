"""The client against real sockets: servers of the test's own, on 127.0.0.1 (allowed) and 127.0.0.2 (not)."""

import asyncio
import gzip
import socket
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from typing import NamedTuple

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hookline.adapters.http.client import HttpClient
from hookline.adapters.http.exchange import Request, RequestError
from hookline.model.limits import Limits
from hookline.model.statuses import parse_accept_status

HANG_UP = b""
SECRET_PATH = "/s3cret?key=s3cret"


class Call(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


def reply(status=200, body=b"", *headers):
    lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def redirect(status, location):
    return reply(status, b"", f"Location: {location}")


class Remote:
    """Gives its answers in turn, as raw bytes, and the last one for good."""

    def __init__(self, answers):
        self.answers = list(answers) or [reply()]
        self.calls = []
        self.connections = []

    async def handle(self, reader, writer):
        self.connections.append(writer)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
                headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                self.calls.append(Call(*start.split()[:2], headers, body))
                answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
                writer.write(answer)
                if answer == HANG_UP or b"Connection: close" in answer:
                    break
        writer.close()


@pytest.fixture
async def serve():
    async with AsyncExitStack() as stack:

        async def start(*answers, host="127.0.0.1", port=0, tls=None):
            remote = Remote(answers)
            server = await stack.enter_async_context(await asyncio.start_server(remote.handle, host, port, ssl=tls))
            stack.callback(lambda: [connection.close() for connection in remote.connections])
            remote.port = server.sockets[0].getsockname()[1]
            remote.url = f"{'https' if tls else 'http'}://{host}:{remote.port}"
            return remote

        yield start


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Stands in for DNS."""
    addresses = {}

    def ask_system(host, _):
        if host not in addresses:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET6 if ":" in address else socket.AF_INET, address) for address in addresses[host]]

    monkeypatch.setattr("hookline.adapters.http.names._ask_system", ask_system)
    return addresses


@pytest.fixture
async def send():
    async with HttpClient([ip_network("127.0.0.1/32")], Limits(max_response_bytes=1000)) as client:

        async def send(url, method="GET", headers=None, body=None, accept="2**", timeout_s=10):
            request = Request(method, url, headers or {}, body)
            return await client.send(request, timeout_s=timeout_s, accepts=parse_accept_status(accept))

        yield send


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def fails(sending, message, *, retryable):
    with pytest.raises(RequestError, match=message) as caught:
        await sending
    assert caught.value.retryable is retryable
    assert "s3cret" not in str(caught.value)


async def test_the_request_and_the_response(serve, send):
    remote = await serve(reply(500, gzip.compress(b"hello"), "X-A: 1", "x-a: 2", "Content-Encoding: gzip"))
    response = await send(remote.url + "/a%2Fb/é ?q=%26", "post", {"X-Name": "Zoë"}, b"data")
    [call] = remote.calls
    assert (call.method, call.target, call.body) == ("POST", "/a%2Fb/%C3%A9%20?q=%26", b"data")
    assert (call.headers["x-name"], call.headers["user-agent"]) == ("Zoë", "Hookline")
    assert "content-type" not in call.headers
    assert (response.status, response.headers["x-a"], response.body) == (500, "1, 2", b"hello")
    assert response.url == remote.url + call.target


async def test_a_job_sets_its_headers_but_not_the_framing(serve, send):
    remote = await serve()
    await send(remote.url, "PUT", {"user-agent": "Mine", "Content-Length": "1", "Transfer-Encoding": "chunked"}, b"abc")
    [call] = remote.calls
    assert (call.headers["user-agent"], call.body) == ("Mine", b"abc") and "transfer-encoding" not in call.headers


async def test_credentials_in_the_url_yield_to_a_header(serve, send):
    remote = await serve()
    url = f"http://a:b%40@127.0.0.1:{remote.port}/"
    assert (await send(url)).url == remote.url + "/"
    await send(url, headers={"authorization": "Bearer x"})
    assert [call.headers["authorization"] for call in remote.calls] == ["Basic YTpiQA==", "Bearer x"]


async def test_a_connection_is_kept_but_no_cookie_and_no_proxy_is_used(serve, send, names, monkeypatch):
    remote, proxy = await serve(reply(200, b"", "Set-Cookie: a=1")), await serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    names["xn--bcher-kva.test"] = ["127.0.0.1"]
    for _ in range(2):
        await send(f"http://bücher.test:{remote.port}")
    assert ["cookie" in call.headers for call in remote.calls] == [False, False]
    assert (len(remote.connections), len(proxy.connections)) == (1, 0)


@pytest.mark.parametrize(
    ("status", "method", "next_method"),
    [
        *((status, "POST", "GET") for status in (301, 302, 303)),
        *((status, "POST", "POST") for status in (307, 308)),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
    ],
)
async def test_redirects(serve, send, status, method, next_method):
    remote = await serve(redirect(status, "b%2Fc"), reply())
    response = await send(remote.url + "/dir/a", method, {"Content-Type": "text/csv", "X-Key": "k"}, b"data")
    call = remote.calls[1]
    assert (call.method, call.headers["x-key"], response.url) == (next_method, "k", remote.url + "/dir/b%2Fc")
    assert (call.body, call.headers.get("content-type")) == (
        (b"", None) if next_method == "GET" else (b"data", "text/csv")
    )


async def test_headers_stay_with_the_first_origin(serve, send):
    first = await serve()
    other = await serve(redirect(307, first.url))
    first.answers = [redirect(307, other.url), reply()]
    shared = {"content-type": "text/csv", "traceparent": "t", "idempotency-key": "i"}
    await send(f"http://u:p@127.0.0.1:{first.port}", "POST", shared | {"X-Key": "k"}, b"data")
    for call in (other.calls[0], first.calls[1]):
        assert call.body == b"data" and shared.items() <= call.headers.items()
        assert not {"x-key", "authorization"} & call.headers.keys()


async def test_a_redirect_that_is_accepted_or_leads_nowhere_is_the_response(serve, send):
    remote = await serve(redirect(302, "/b"), reply(301))
    assert [(await send(remote.url, accept="302")).status, (await send(remote.url)).status] == [302, 301]
    assert len(remote.calls) == 2


async def test_five_redirects_are_followed_and_no_more(serve, send):
    remote = await serve(*[redirect(302, SECRET_PATH)] * 5, reply(), redirect(302, SECRET_PATH))
    assert (await send(remote.url)).status == 200
    await fails(send(remote.url), "limit of 5 redirects", retryable=False)
    assert len(remote.calls) == 12


@pytest.mark.parametrize("host", ["127.0.0.2", "127.2", "2130706434", "0x7f.0.0.2", "[::ffff:127.0.0.2]", "inner.test"])
async def test_a_refused_address_is_never_connected_to(serve, send, names, host):
    names["inner.test"] = ["127.0.0.2"]
    inner = await serve(host="127.0.0.2")
    url = f"http://{host}:{inner.port}{SECRET_PATH}"
    for start in (url, (await serve(redirect(302, url))).url):
        await fails(send(start), "HOOKLINE_EGRESS_ALLOW", retryable=False)
    assert not inner.connections


async def test_a_name_uses_its_allowed_addresses(serve, send, names, closed_port):
    names["both.test"] = ["127.0.0.2", "127.0.0.1"]
    allowed = await serve()
    inner = await serve(host="127.0.0.2", port=allowed.port)
    assert (await send(f"http://both.test:{allowed.port}")).status == 200 and not inner.connections
    await fails(send(f"http://both.test:{closed_port}"), "Connection refused", retryable=True)


async def test_a_host_that_cannot_be_reached(send, closed_port):
    await fails(send(f"http://u:s3cret@127.0.0.1:{closed_port}{SECRET_PATH}"), "127.0.0.1.*refused", retryable=True)
    await fails(send(f"http://unknown.test{SECRET_PATH}"), "unknown.test.*resolved", retryable=True)


@pytest.mark.parametrize("method", ["GET", "PUT", "POST"])
async def test_a_request_is_sent_once(serve, send, method):
    remote = await serve(reply(), HANG_UP)
    await send(remote.url)
    await fails(send(remote.url + SECRET_PATH, method), "closed before a response", retryable=True)
    assert len(remote.calls) == 2


@pytest.mark.parametrize("unfinished", [b"HTTP/1.1 200", reply(200, b"abc")[:-1]])
async def test_the_timeout_covers_the_whole_attempt(serve, send, unfinished):
    remote = await serve(redirect(302, SECRET_PATH), unfinished)
    await fails(send(remote.url, timeout_s=0.1), "timeout after 0.1 s", retryable=True)


@pytest.mark.parametrize(
    ("answer", "message", "retryable"),
    [
        (b"220 s3cret ESMTP\r\n\r\n", "not valid HTTP", True),
        (reply(200, b"abc", "Connection: close")[:-1], "broke off", True),
        (reply(200, b"plain", "Content-Encoding: gzip"), "not valid gzip", False),
        (reply(503, b"plain", "Content-Encoding: gzip"), "status 503", True),
        (reply(200, bytes(1001))[:-1001], "HOOKLINE_MAX_RESPONSE_BYTES", False),
        (b"HTTP/1.1 200 OK\r\n\r\n" + bytes(1001), "HOOKLINE_MAX_RESPONSE_BYTES", False),
        (reply(200, gzip.compress(bytes(1001)), "Content-Encoding: gzip"), "HOOKLINE_MAX_RESPONSE_BYTES", False),
        (reply(200, gzip.compress(gzip.compress(bytes(1001))), "Content-Encoding: gzip, gzip"), "MAX_RESPONSE", False),
        (reply(200, gzip.compress(gzip.compress(b"") * 9), "Content-Encoding: gzip, gzip"), "more follows", False),
        (redirect(302, "gopher://127.0.0.1/s3cret"), "redirect .* not gopher", False),
        (redirect(302, "http://[s3cret"), "redirect .* no valid host", False),
    ],
    ids=range(11),
)
async def test_a_response_that_cannot_be_used(serve, send, answer, message, retryable):
    await fails(send((await serve(answer)).url + SECRET_PATH), message, retryable=retryable)


@pytest.mark.parametrize(
    ("method", "answer", "body"),
    [
        ("HEAD", reply(200, bytes(5000))[:-5000], b""),
        ("GET", reply(204, b"", "Content-Encoding: gzip"), b""),
        ("GET", reply(200, b"plain", "Content-Encoding: UTF-8"), b"plain"),
        ("GET", reply(200, b"plain", "Content-Security-Policy: " + "a" * 20_000), b"plain"),
    ],
    ids=range(4),
)
async def test_odd_responses_that_can(serve, send, method, answer, body):
    assert (await send((await serve(answer)).url, method)).body == body


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "GET /"}, "method"),
        ({"method": "connect"}, "method"),
        ({"headers": {"X-Key": "s3cret\r\nX-B: 1"}}, "X-Key.*line break"),
        ({"url": "s3cret"}, "http://"),
    ],
)
async def test_an_invalid_request_is_not_sent(serve, send, change, message):
    remote = await serve()
    await fails(send(**{"url": remote.url} | change), message, retryable=False)
    assert not remote.connections


async def test_a_certificate_is_checked(serve, send, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=self-signed")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem = serialization.Encoding.PEM
    (tmp_path / "server.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + certificate.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    remote = await serve(tls=tls)
    await fails(send(remote.url + SECRET_PATH), "certificate is not trusted .*self.signed", retryable=True)
    assert not remote.calls
