import gzip
import hashlib
import hmac
import io
import json
import random

import pypdf
import pytest

from tests.support.actions import call, loop, on_web, render, respond
from tests.support.client import action, expect
from tests.support.recorder import Answer

FORM = {"Content-Type": "multipart/form-data; boundary=B"}


def create(name, filename, **settings):
    return {"name": name, "type": "create_file", "filename": filename, **settings}


def merge(kind="files", filename="/merged", **settings):
    return {"name": "merge", "type": f"merge_{kind}", "filename": filename, **settings}


def content(tenant, name):
    return tenant.get(f"/files{name}").raise_for_status().content


def made(tenant, batch, name):
    assert action(batch, name)["status"] == "success", batch["error"]
    return content(tenant, action(batch, name)["result"]["file"]["name"])


def pdf(*widths, **encryption):
    writer, out = pypdf.PdfWriter(), io.BytesIO()
    for width in widths:
        writer.add_blank_page(width, 100)
    if encryption:
        writer.encrypt(algorithm="AES-256", **encryption)
    writer.write(out)
    return out.getvalue()


def form(*parts):
    opened = (
        b"--B\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % (head.encode(), body) for head, body in parts
    )
    return b"".join(opened) + b"--B--\r\n"


def echo(tenant, auth="none"):
    tenant.save("echo", respond(json="{{ event.getData() }}"), trigger=on_web("in", auth), synchronous=True)


def test_a_file_is_saved_read_replaced_and_deleted(tenant, other_tenant):
    record = expect(tenant.put("/files/in/é 1.html", content=b"<p>"), 201)
    digest = hashlib.sha256(b"<p>").hexdigest()
    assert record == {
        "name": "/in/é 1.html",
        "size": 3,
        "content_type": "text/html",
        "sha256": digest,
        "expires_at": None,
    }
    got = tenant.get("/files/in/é 1.html")
    assert (got.content, got.headers["content-type"]) == (b"<p>", "text/html")
    assert (got.headers["content-security-policy"], got.headers["x-content-type-options"]) == ("sandbox", "nosniff")
    expect(tenant.get("/files/in/é 1.html", headers={"If-None-Match": got.headers["etag"]}), 304)
    expect(other_tenant.get("/files/in/é 1.html"), 404)
    expect(other_tenant.delete("/files/in/é 1.html"), 404)
    assert expect(tenant.put("/files//in/é 1.html?expires_days=2", content=b""), 200)["expires_at"]
    assert content(tenant, record["name"]) == b""
    expect(tenant.delete("/files/in/é 1.html"), 204)
    expect(tenant.get("/files/in/é 1.html"), 404)


def test_the_list_has_pages_and_a_prefix(tenant):
    for name in ("b/1", "a/1", "a/2", "a/3", "a_"):
        expect(tenant.put(f"/files/{name}", content=b"x"), 201)
    assert [file["name"] for file in tenant.items("/files", prefix="a/", limit=2)] == ["/a/1", "/a/2", "/a/3"]
    assert len(tenant.items("/files", limit=2)) == 5


def test_a_file_may_be_larger_than_a_body_and_compressed(tenant):
    large = bytes(20 << 20)
    expect(tenant.put("/files/large", content=gzip.compress(large, 1), headers={"Content-Encoding": "gzip"}), 201)
    assert content(tenant, "/large") == large
    expect(tenant.put("/files/large", content=gzip.compress(large, 1)[:-9], headers={"Content-Encoding": "gzip"}), 400)
    assert content(tenant, "/large") == large


@pytest.mark.parametrize("name", ["a/%2E%2E/b", "a%00", "a//b", "a/", "x" * 1000], ids=lambda name: name[:12])
def test_an_unfit_name_is_refused(tenant, name):
    for method in ("PUT", "GET", "DELETE"):
        assert "file name" in expect(tenant.request(method, f"/files/{name}"), 400)["detail"]


def test_content_is_escaped_for_the_file_that_it_lands_in(tenant):
    expect(tenant.put("/templates/t.txt", content="{{ event.getData() }}"), 201)
    text = "{{ event.getData() }}"
    batch = tenant.run(
        create("html", "a.html", content=text),
        create("plain", "a.txt", content=text),
        create("xml", "a.xml", template_file="t.txt"),
        data="<é>",
    )
    assert [made(tenant, batch, name).decode() for name in ("html", "plain", "xml")] == [
        "&lt;é&gt;",
        "<é>",
        "&lt;é&gt;",
    ]
    assert action(batch, "plain")["result"]["file"]["name"] == f"/batches/{batch['id']}/a.txt"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"\xef\xbb\xbfa;b\r\n", "text/csv"),
        (b"caf\xe9", "text/plain; charset=latin1"),
        (random.Random(1).randbytes(400_000), "image/png"),
        (b"{broken", "application/json"),
    ],
    ids=["bom", "latin-1", "binary", "unparsable"],
)
def test_a_response_is_saved_byte_for_byte(tenant, remote, body, content_type):
    url = remote.on("/", Answer(body=body, headers={"Content-Type": content_type}))
    tenant.run(call("get", url), loop("each", create("f", "/saved", source="get")), data=[1])
    saved = tenant.get("/files/saved")
    assert (saved.content, saved.headers["content-type"]) == (body, content_type)


def test_a_source_without_content_fails(tenant, remote):
    for answer, cause in ((Answer(body={"a": 1}), "parse: false"), (Answer(), "was empty")):
        batch = tenant.run(call("get", remote.on("/", answer)), create("f", "x", source="get"))
        assert cause in batch["error"]["message"]
    assert (
        "'a' has no content"
        in tenant.run(create("a", "x", content=""), create("f", "y", source="a"))["error"]["message"]
    )


def test_a_secret_reaches_the_file_with_a_warning_but_not_the_log(tenant):
    tenant.set("key", "correct-horse", secret=True)
    batch = tenant.run(
        render("r", "{{ siteData.get('key') }}"),
        create("f", "x", source="r"),
        create("named", "{{ siteData.get('key') }}", content=""),
    )
    assert made(tenant, batch, "f") == b"correct-horse" and "not encrypted" in json.dumps(batch["warnings"])
    assert batch["error"]["action"] == "named"
    assert "correct-horse" not in json.dumps([batch, tenant.log(batch["id"]), tenant.items("/files")])


@pytest.mark.parametrize("synchronous", [False, True])
def test_parts_are_merged_in_natural_order_or_as_listed(tenant, synchronous):
    batch = tenant.run(
        loop("each", create("part", "{{ loopElement }}.csv", content="{{ loopElement }};")),
        merge(criteria={"name": {"starts_with": "/batches/{{ batch.id }}/"}, "size": {"lt": 4}}),
        merge(filename="/merged", files="2.csv\r\n\r\n /merged \n2.csv") | {"name": "again"},
        data=[10, 2, 100, 1],
        synchronous=synchronous,
    )
    assert made(tenant, batch, "again") == b"2;1;2;10;2;"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"files": ["/gone", "/lost"]}, "no file /gone (and 1 more"),
        ({"files": "{{ nothing }}"}, "names no file"),
        ({"files": ["../x"]}, "'..'"),
        ({"criteria": {"name": {"starts_with": "parts\0"}}}, "no file matches"),
        ({"criteria": {"expires_at": {"gt": "soon"}}}, "expires_at is a date"),
    ],
)
def test_a_merge_names_what_it_lacks(tenant, settings, cause):
    assert cause in tenant.run(merge(**settings))["error"]["message"]
    assert tenant.items("/files") == []


def test_pdfs_are_merged_even_if_only_their_editing_is_locked(tenant):
    tenant.put("/files/a", content=pdf(101, 102))
    tenant.put("/files/b", content=pdf(103, user_password="", owner_password="owner"))
    merged = pypdf.PdfReader(io.BytesIO(made(tenant, tenant.run(merge("pdfs", files=["/b", "/a", "/b"])), "merge")))
    assert [page.mediabox.width for page in merged.pages] == [103, 101, 102, 103]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [(b"", "%PDF"), (pdf(1)[:200], ""), (pdf(1, user_password="x"), "password"), (pdf(), "no pages")],
    ids=["empty", "cut", "locked", "blank"],
)
def test_an_unreadable_pdf_is_named(tenant, broken, cause):
    tenant.put("/files/good.pdf", content=pdf(1))
    tenant.put("/files/bad.pdf", content=broken)
    message = tenant.run(merge("pdfs", files=["/good.pdf", "/bad.pdf"]))["error"]["message"]
    assert message.startswith("/bad.pdf is not a readable PDF") and cause in message


def test_a_form_with_files(tenant):
    echo(tenant)
    large = random.Random(2).randbytes(17 << 20)
    body = form(
        ('name="tag"', "Zoë".encode()),
        ('name="cv"; filename="../é.csv"', b"a\r\n--b\r\n"),
        ('name="cv"; filename="../é.csv"', large),
        ('name="none"; filename=""', b""),
        ('name="empty"; filename="e.txt"', b""),
        ('name="tag"', b""),
    )
    data = expect(tenant.web("in", content=body, headers=FORM), 200)
    assert (data["tag"], data["none"], data["empty"]["size"]) == (["Zoë", ""], None, 0)
    assert [content(tenant, file["name"]) for file in data["cv"]] == [b"a\r\n--b\r\n", large]
    assert all(file["name"].endswith("/é.csv") and file["expires_at"] for file in data["cv"])


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (form(('name="a"; filename="a"', b"x"), ('name="b"', b"y"))[:-9], FORM, 400, "ends before"),
        (form(('name="a"; filename="a"', b"x"), ('name="b"', b"\xff")), FORM, 400, "field 'b'"),
        (form(('filename="a"', b"x")), FORM, 400, "no name"),
        (b"text", FORM, 400, "not valid multipart"),
        (form(), {"Content-Type": "multipart/form-data"}, 400, "no boundary"),
        (form(*[('name="a"', b"")] * 1001), FORM, 413, "1,000"),
        (form(('name="a"', bytes(17 << 20))), FORM, 413, "HOOKLINE_MAX_BODY_BYTES"),
    ],
    ids=["cut", "not text", "nameless", "not multipart", "no boundary", "many parts", "long field"],
)
def test_a_bad_form_saves_no_file(tenant, body, headers, status, cause):
    echo(tenant)
    assert cause in expect(tenant.web("in", content=body, headers=headers), status)["detail"]
    assert tenant.items("/files") == []


def test_a_signed_form_is_checked_before_anything_is_saved(tenant):
    tenant.set("hook", "a-shared-secret", secret=True)
    echo(tenant, {"type": "hmac", "secret": "hook"})
    body = form(('name="f"; filename="f.bin"', b"\0\xff"))
    expect(tenant.web("in", content=body, headers=FORM | {"X-Signature": "00"}), 401)
    assert tenant.items("/files") == []
    signature = hmac.new(b"a-shared-secret", body, "sha256").hexdigest()
    data = expect(tenant.web("in", content=body, headers=FORM | {"X-Signature": signature}), 200)
    assert content(tenant, data["f"]["name"]) == b"\0\xff"
