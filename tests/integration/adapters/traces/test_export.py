"""How spans leave a process, and what happens when they cannot."""

import os
import signal
import socket

import pytest

from local_cluster.errors import ClusterError
from local_cluster.ports import HOST
from tests.integration.adapters.traces.tracing import EXPORTING, UPSTREAM, new_tenant, paths, start
from tests.support.actions import call, loop, render, trigger
from tests.support.dev_server import DevServer
from tests.support.waiting import eventually


def test_over_grpc_and_the_last_spans_leave_at_shutdown(tmp_path, collector):
    with collector.over_grpc() as url:
        settings = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_BSP_SCHEDULE_DELAY": "600000",
            "OTEL_SERVICE_NAME": "orders",
        }
        with DevServer(tmp_path, settings) as dev, new_tenant(dev) as tenant:
            trace = tenant.run(render("a"))["trace_id"]
            assert collector.trace(trace) == []
    spans = collector.trace(trace)
    assert paths(spans)["POST /api/v1/hooks/{name}/run > batch main > render_template a"] == 1
    assert {span.resource["service.name"] for span in spans} == {"orders"}


def test_with_tracing_off_a_request_passes_the_upstream_span_on(tmp_path, remote):
    with DevServer(tmp_path, {"HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32"}) as dev, new_tenant(dev) as tenant:
        tenant.save("child", call("push", remote.url("/")))
        tenant.save("main", loop("each", trigger("chain", "child")))
        trace, _ = start(tenant, "main", [1])
        assert remote.wait_for("/")[0].headers["traceparent"] == f"00-{trace}-{UPSTREAM}-01"


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_holds_up_neither_work_nor_shutdown(tmp_path, protocol):
    with socket.create_server((HOST, 0)) as silent:
        settings = EXPORTING | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{HOST}:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
            "OTEL_BSP_MAX_QUEUE_SIZE": "8",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "8",
        }
        with DevServer(tmp_path, settings) as dev, new_tenant(dev) as tenant:
            assert {tenant.run(render("a"))["status"] for _ in range(10)} == {"success"}
            os.kill(dev.pid, signal.SIGTERM)
            with pytest.raises(ClusterError, match="exited with status 0"):
                eventually(dev.check_alive, 20)  # the SDK alone would wait for 30 s
