"""What could not be read is not empty, and what could not be sent is not sent as nothing."""

import gzip
import zlib

import brotli
import pytest
import zstandard

from tests.support.actions import call, loop, render
from tests.support.client import action
from tests.support.recorder import Answer

PNG = b"\x89PNG\r\n\x1a\n\x00\xff"
BODY = "runData.get('fetch').responseBody"


def typed(body, content_type="application/json", status=200, **headers):
    return Answer(status, body, {"Content-Type": content_type, **headers})


def over_fetched(tenant, remote, answer, **settings):
    fetch = call("fetch", remote.on("/", answer), accept_status="2**,404", **settings)
    return tenant.run(fetch, loop("each", render("one"), source={"action": "fetch", "path": "rows"}))


def warned(batch):
    return [warning["action"] for warning in batch["warnings"]]


def mismatches(saved):
    return [warning["path"] for warning in saved["warnings"] if warning["code"] == "format_mismatch"]


@pytest.mark.parametrize(
    ("answer", "settings", "cause", "warnings"),
    [
        (typed(b'{"rows": [1, '), {}, "not valid JSON: Expecting value at line 1, column 14", ["fetch"]),
        (typed(b"<rows><a></rows>", "text/xml"), {}, "not valid XML: mismatched tag", ["fetch"]),
        (typed(b"[" * 200 + b"]" * 200), {}, "HOOKLINE_MAX_NESTING", ["fetch"]),
        (typed(b'{"rows": ["\xe9"]}'), {}, "charset", ["fetch"]),
        (typed(b"rows\r\n1\r\n", "text/csv"), {}, "(text/csv)", []),
        (Answer(body=b'{"rows": [1]}'), {}, "Content-Type (missing)", []),
        (typed(PNG, "image/png"), {}, "binary", []),
        (typed(b'{"rows": [1]}'), {"parse": False}, "parse: false", []),
    ],
    ids=range(8),
)
def test_a_loop_over_a_response_that_gave_no_data_fails(tenant, remote, answer, settings, cause, warnings):
    batch = over_fetched(tenant, remote, answer, **settings)
    assert batch["error"]["action"] == "each" and warned(batch) == warnings
    assert "'fetch'" in batch["error"]["message"] and cause in batch["error"]["message"]


def test_a_response_that_holds_nothing_is_no_items(tenant, remote):
    nothing = [typed(b"", status=204), typed(b" \r\n"), typed(b"null\n"), typed(b"<h1>No</h1>", "text/html", 404)]
    for answer in nothing:
        batch = over_fetched(tenant, remote, answer)
        assert (action(batch, "each")["result"]["total"], warned(batch)) == (0, [])


def test_a_template_that_reads_data_from_a_page_that_has_none_is_warned(tenant, remote):
    def reading(name, key):
        return render(f"{name}-{key}", f"{{{{ runData.get('{name}').{key} }}}}")

    page, empty = call("page", remote.on("/", typed(b"<h1>Sign in", "text/html"))), call("empty", remote.url("/empty"))
    readers = reading("page", "responseData.id"), reading("page", "responseBody"), reading("empty", "responseData")
    [warning] = tenant.run(page, empty, *readers)["warnings"]
    assert warning["action"] == "page-responseData.id" and "'page' is not JSON or XML" in warning["message"]


def test_what_ordinary_servers_send_is_read(tenant, remote):
    text = b'{"a": "\xc3\xa9"}'
    packed = {
        "gzip": gzip.compress(text),
        "deflate": zlib.compress(text, wbits=-15),
        "br": brotli.compress(text),
        "zstd": zstandard.compress(text),
    }
    answers = {name: typed(body, **{"Content-Encoding": name}) for name, body in packed.items()} | {
        "twice": typed(brotli.compress(packed["gzip"]), **{"Content-Encoding": "gzip, br"}),
        "listed": typed(packed["gzip"], **{"Content-Encoding": "GZIP,identity"}),
        "marked": typed(text.decode().encode("utf-16")),
        "spaced": typed(b'\r\n<?xml version="1.0" encoding="ISO-8859-1"?>\n<a>\xe9</a>\n', "text/xml"),
    }
    offer = {"Accept-Encoding": ", ".join(packed)}
    batch = tenant.run(*(call(name, remote.on(f"/{name}", answer), headers=offer) for name, answer in answers.items()))
    for name in answers:
        result = action(batch, name)["result"]
        assert result["responseData"] == {"a": "é"} and "é" in result["responseBody"], name


@pytest.mark.parametrize("sensitive", [False, True])
def test_a_binary_body_cannot_be_placed(tenant, remote, sensitive):
    places = [
        {"body": f"{{{{ {BODY} }}}}"},
        {"body": f"{{{{ {BODY}|b64encode }}}}"},
        {"body": f"{{% set kept = {BODY} %}}{{{{ 'a' ~ kept }}}}"},
        {"json": {"file": f"{{{{ {BODY} }}}}"}},
        {"json": f"{{{{ [{BODY}]|json_encode }}}}"},
        {"form": {"file": f"{{{{ {BODY} }}}}"}},
        {"type": "create_file", "filename": "a.png", "content": f"{{{{ {BODY} }}}}"},
    ]
    sends = [
        {"name": f"send{n}", "continue_on_error": True}
        | (place if "type" in place else {"type": "http_request", "url": remote.url("/to"), **place})
        for n, place in enumerate(places)
    ]
    batch = tenant.run(call("fetch", remote.on("/", typed(PNG, "image/png")), sensitive=sensitive), *sends)
    for send in sends:
        assert "create_file action with source: fetch" in action(batch, send["name"])["error"]
    assert remote.received("/to") == []


def test_a_binary_body_can_still_be_tested_as_null(tenant, remote):
    tests = f"{{{{ [{BODY} is none, {BODY} == none, {BODY} is defined, not {BODY}, {BODY} or 'binary'] }}}}"
    fetch = call("fetch", remote.on("/", typed(PNG, "image/png")))
    batch = tenant.run(fetch, render("tests", tests), render("whole", "{{ runData.get('fetch') }}"))
    assert action(batch, "tests")["result"]["content"] == '[true,true,true,true,"binary"]'
    assert '"responseBody":null' in action(batch, "whole")["result"]["content"]


def test_a_body_under_another_formats_header_is_warned_of_once(tenant, remote):
    def post(name, content_type, **body):
        url = remote.on(f"/{name}", Answer(503, headers={"Retry-After": "0"}), Answer())
        return call(name, url, method="POST", headers={"content-type": content_type}, retries=1, **body)

    saved = tenant.save(
        "main",
        post("form", "multipart/form-data", form={"a": 1}),
        post("json", "application/x-www-form-urlencoded", json={"a": 1}),
        post("unbounded", "multipart/form-data", body="--b--"),
        post("rendered", "{{ 'multipart/form-data' }}", form={"a": 1}),
        post("by-hand", "multipart/form-data; boundary=b", body="--b--"),
        post("vendor", "application/vnd.api+json", json={"a": 1}),
    )
    assert mismatches(saved) == [f"actions.{n}.headers.content-type" for n in range(3)]
    assert warned(tenant.ended(tenant.start("main"))) == ["form", "json", "unbounded", "rendered"]


def test_a_file_that_is_not_what_its_name_says_is_warned_of(tenant, remote):
    def create(name, filename, **content):
        return {"name": name, "type": "create_file", "filename": filename, **content}

    saved = tenant.save(
        "main",
        create("html", "{{ batch.id }}.PDF", content="<h1>Hello</h1>"),
        render("page", "a,b"),
        create("csv", "a.xlsx", source="page"),
        call("login", remote.on("/login", typed(b"<html>Sign in", "application/pdf"))),
        create("fetched", "b.pdf", source="login"),
        call("convert", remote.on("/convert", typed(b"\n%PDF-1.7\n\xff", "application/pdf"))),
        create("real", "c.pdf", source="convert"),
        {"name": "copy", "type": "merge_files", "files": ["c.pdf"], "filename": "d.pdf"},
        {"name": "glued", "type": "merge_files", "files": ["c.pdf", "d.pdf"], "filename": "e.pdf"},
    )
    assert mismatches(saved) == ["actions.0.filename", "actions.2.filename"]
    batch = tenant.ended(tenant.start("main"))
    assert (batch["status"], warned(batch)) == ("success", ["html", "csv", "fetched", "glued"])
