"""Starting traces, and reading the spans and log lines that come of them."""

import json
import re
import secrets
from collections import Counter
from pathlib import Path

from opentelemetry.semconv._incubating import attributes as conventions

from tests.support.client import Operator, expect
from tests.support.waiting import eventually

UPSTREAM = "00f067aa0ba902b7"
SECRET, PAYLOAD = "the-secret-marker", "the-payload-marker"
PATIENCE_S = 90
EXPORTING = {"HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32", "OTEL_BSP_SCHEDULE_DELAY": "20"}


def new_tenant(server):
    with Operator(server.url, server.operator_key) as operator:
        return operator.new_tenant()


def new_trace(flags="01"):
    """Its id, and the headers of a request in it."""
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{UPSTREAM}-{flags}"}


def start(tenant, job, data=None, flags="01"):
    trace, headers = new_trace(flags)
    return trace, expect(tenant.post(f"/hooks/{job}/run", json={"data": data}, headers=headers), 202)


def paths(spans):
    """For each span, the names from the upstream span down to it. A gap on the way is a question mark."""
    by_id = {span.id: span for span in spans}

    def path(span):
        if span.parent in (UPSTREAM, ""):
            return span.name
        return f"{path(by_id[span.parent]) if span.parent in by_id else '?'} > {span.name}"

    assert len(by_id) == len(spans)
    return Counter(map(path, spans))


def whole_trace(collector, trace, *having):
    """Once it has these spans and no gaps. Each process sends its own."""
    collector.trace(trace, having, PATIENCE_S)
    eventually(lambda: not any(path.startswith("?") for path in paths(collector.trace(trace))))
    return collector.trace(trace)


def named(spans, name):
    return sorted((span for span in spans if span.name == name), key=lambda span: span.start_ms)


def log_lines(service):
    return [json.loads(line) for line in service.log_file.read_text().splitlines()]


def unconventional(spans):
    """The attributes that OpenTelemetry's conventions lack, or have replaced. Its constants say which in their text."""
    source = "".join(file.read_text() for file in Path(conventions.__path__[0]).glob("*.py"))
    current = re.findall(r'"([a-z_.]+)"\s*\)?\n"""\n(?!Deprecated: (?:Replaced|Use|Removed))', source)
    return {name for span in spans for name in span.attributes if not name.startswith("hookline.")} - set(current)
