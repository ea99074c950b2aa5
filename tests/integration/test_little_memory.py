"""A real process, with room for one large response at a time."""

import json

from tests.support.client import Operator
from tests.support.dev_server import DevServer
from tests.support.recorder import Answer


def test_responses_that_do_not_fit_wait_and_are_fetched_once(tmp_path, remote):
    body = json.dumps([{"note": "x" * 100_000}] * 60).encode()
    remote.on("/large", Answer(200, body, {"Content-Type": "application/json"}))
    with (
        DevServer(tmp_path, {"HOOKLINE_MEMORY_LIMIT_BYTES": str(128 << 20)}) as server,
        Operator(server.url, server.operator_key) as operator,
        operator.new_tenant() as tenant,
    ):
        tenant.save("fetch", {"name": "fetch", "type": "http_request", "url": remote.url("/large")})
        with remote.holding("/large"):
            batches = [tenant.start("fetch") for _ in range(5)]
            remote.wait_for("/large", len(batches))
        assert [tenant.ended(batch)["status"] for batch in batches] == ["success"] * len(batches)
        assert len(remote.received("/large")) == len(batches)
        assert any(
            "memory.waiting" in line and tenant.name in line for line in server.log_file.read_text().splitlines()
        )
