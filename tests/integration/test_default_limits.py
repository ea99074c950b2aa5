"""Far past the default limits, on a server whose memory is capped: each is refused before it is held whole."""

import gzip
import resource

import pytest

from tests.support.actions import call, on_web, render
from tests.support.client import Operator, expect
from tests.support.dev_server import DevServer
from tests.support.recorder import Answer, Recorder

MIB = 1 << 20
CAP_BYTES = 1_024 * MIB
BOMB = gzip.compress(b" " * 64 * MIB) * 32  # 2 GiB, in members that follow each other


@pytest.fixture(scope="module")
def tenant(tmp_path_factory):
    with DevServer(tmp_path_factory.mktemp("capped")) as dev, Operator(dev.url, dev.operator_key) as operator:
        resource.prlimit(dev.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        with operator.new_tenant() as tenant:
            yield tenant


@pytest.mark.parametrize(
    ("content", "headers", "limit"),
    [
        (BOMB, {"Content-Encoding": "gzip"}, "BODY_BYTES"),
        (b"[" * 16 * MIB, {"Content-Type": "application/json"}, "NESTING"),
        (b"<a>" * 5 * MIB, {"Content-Type": "application/xml"}, "NESTING"),
    ],
    ids=["gzip", "JSON", "XML"],
)
def test_a_request(tenant, content, headers, limit):
    tenant.save("in", trigger=on_web("in"))
    assert f"HOOKLINE_MAX_{limit}" in expect(tenant.web("in", content=content, headers=headers), 413)["detail"]


def test_a_response(tenant):
    with Recorder() as remote:
        batch = tenant.run(call("a", remote.on("/", Answer(200, BOMB, {"Content-Encoding": "gzip"}))))
    assert "HOOKLINE_MAX_RESPONSE_BYTES" in batch["error"]["message"]


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'x' * 4000000000 }}",
        "{{ '%4000000000s' | format('x') }}",
        "{{ 9 ** (9 ** 9) }}",
        "{% for a in range(99999) %}{{ 'x' * 99999 }}{% endfor %}",
    ],
)
def test_a_template(tenant, template):
    assert "limit" in tenant.run(render("a", template))["error"]["message"]
