"""A server that demands a client's certificate, reached directly and through tinyproxy."""

import ssl
from ipaddress import ip_network

import pytest
import trustme

from hookline.adapters.http.client import HttpClient
from hookline.adapters.http.exchange import Request, RequestError, Silence
from hookline.model.limits import Limits
from local_cluster import programs
from local_cluster.ports import free_port, is_listening
from local_cluster.process import Command, Process
from tests.support.actions import call
from tests.support.client import Operator, expect
from tests.support.recorder import Answer, Recorder
from tests.support.waiting import eventually

CA = trustme.CA()
CLIENT = CA.issue_cert("client.example")
PEMS = {"ca": CA.cert_pem, "cert": CLIENT.cert_chain_pems[0], "key": CLIENT.private_key_pem}
TLS = {name: f"{{{{ siteData.get('{name}') }}}}" for name in PEMS}


class Tinyproxy(Process):
    def prepare(self):
        settings = self.data_dir / "tinyproxy.conf"
        settings.write_text(f"Port {self.port}\nListen 127.0.0.1\nBasicAuth user password\nLogLevel Connect\n")
        return Command([programs.system_program("tinyproxy", "tinyproxy-bin"), "-d", "-c", settings])

    def is_ready(self):
        return is_listening(self.port)

    def url(self, password="password"):
        return f"http://user:{password}@127.0.0.1:{self.port}"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with Tinyproxy("tinyproxy", tmp_path_factory.mktemp("proxy"), free_port()) as proxy:
        yield proxy


@pytest.fixture(scope="module", params=["direct", "proxied"])
def operator(request, new_server, proxy):
    settings = {
        "HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32",
        "HOOKLINE_EGRESS_PROXY": proxy.url() * (request.param == "proxied"),
    }
    with new_server("embedded", settings) as server, Operator(server.url, server.operator_key) as client:
        yield client


@pytest.fixture
def bank(tenant):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.verify_mode = ssl.CERT_REQUIRED
    CA.configure_trust(context)
    CA.issue_cert("127.0.0.1").configure_cert(context)
    server = Recorder()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    for name, pem in PEMS.items():  # as Notepad saves it
        tenant.set(name, "\ufeff" + pem.bytes().decode().replace("\n", "\r\n"), secret=True)
    with server:
        yield server


def pay(tenant, bank, name, **settings):
    expect(
        tenant.put(
            f"/connections/{name}", json={"url": f"https://127.0.0.1:{bank.server_port}", "hold_seconds": 1, **settings}
        ),
        201,
    )
    return tenant.run(call("pay", "/pay", connection=name))


def test_only_the_connection_with_the_certificate_gets_in(tenant, bank):
    token_url = bank.on("/token", Answer(body={"access_token": "t"})).replace("http:", "https:")
    auth = {"type": "oauth2", "token_url": token_url, "client_id": "c", "client_secret": "", "client_auth": "body"}
    assert pay(tenant, bank, "own", tls=TLS, auth=auth)["status"] == "success"
    assert pay(tenant, bank, "no-certificate", tls={"ca": TLS["ca"]})["error"]["code"] == "unavailable"
    assert "certificate is not trusted" in pay(tenant, bank, "no-trust")["error"]["message"]
    assert [each.path for each in bank.requests] == ["/token", "/pay"]


def test_what_is_wrong_with_a_certificate_is_named(tenant, bank):
    other_key = CA.issue_cert("other.example").private_key_pem.bytes().decode()
    assert (
        pay(tenant, bank, "a", tls=TLS | {"key": other_key})["error"]["message"] == "tls.key is not the key of tls.cert"
    )
    assert "tls.ca holds no certificate" in pay(tenant, bank, "b", tls={"ca": "nonsense"})["error"]["message"]


async def send(url, proxy_url, allow):
    async with HttpClient([ip_network(each) for each in allow], Limits(), proxy_url) as client:
        return await client.send(Request("GET", url, {}, None), timeout_s=10, accepts=lambda status: status == 200)


async def test_a_request_goes_through_the_proxy_and_its_address_is_still_checked(proxy, remote):
    assert (await send(remote.url("/through"), proxy.url(), ["127.0.0.1/32"])).status == 200
    assert "tinyproxy" in remote.requests[0].headers["Via"] and "Proxy-Authorization" not in remote.requests[0].headers
    eventually(lambda: "/through" in proxy.log_file.read_text())
    for url in (remote.url("/refused"), remote.url("/refused").replace("127.0.0.1", "localhost")):
        with pytest.raises(RequestError, match="not in HOOKLINE_EGRESS_ALLOW"):
            await send(url, proxy.url(), [])
    assert "/refused" not in proxy.log_file.read_text()


async def test_a_proxy_that_refuses_is_named_and_its_password_is_not(proxy, remote):
    with pytest.raises(RequestError, match=r"HOOKLINE_EGRESS_PROXY answered with status 40[17]$") as refusal:
        await send(remote.url().replace("http:", "https:"), proxy.url("mistyped"), ["127.0.0.1/32"])
    assert refusal.value.silence is Silence.UNSENT
