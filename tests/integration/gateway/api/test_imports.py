import gzip
import json

import pytest

from tests.support.actions import render
from tests.support.client import Operator, action, expect
from tests.support.dev_server import DevServer
from tests.support.waiting import eventually

PERSON = {
    "schema": {"required": ["email"], "properties": {"email": {"type": "string"}, "size": {"type": "number"}}},
    "unique": ["email"],
}
ROWS = [{"email": "a", "size": 1.5}, {"email": "b", "size": "tall"}, {"size": 2}, {"email": "a"}, {"email": "é"}]
FILES = {
    "text/csv": "\ufeffMembers;\r\n;\r\nEmail;Size\r\na;1,5\r\nb;tall\r\n\r\n;2\r\na;\r\né;\r\n",
    "application/x-ndjson": "\n".join(map(json.dumps, ROWS)),
    "application/json": json.dumps(ROWS, indent=2),
}


@pytest.fixture
def people(tenant):
    expect(tenant.put("/entities/person", json=PERSON), 201)
    return tenant


def upload(tenant, content, media="text/csv", headers=None, **query):
    headers = {"Content-Type": media, **(headers or {})}
    return tenant.post("/records/person/import", content=content, headers=headers, params=query)


def stored(tenant):
    return [record["data"] for record in tenant.items("/records/person", limit=1_000)]


@pytest.mark.parametrize("media", FILES)
def test_each_bad_row_is_reported_and_the_good_ones_are_kept(people, media):
    report = expect(upload(people, gzip.compress(FILES[media].encode()), media, {"Content-Encoding": "gzip"}), 200)
    assert (report["created"], report["deferred"], [each["row"] for each in report["failed"]]) == (2, 0, [2, 3, 4])
    assert all(
        field in each["message"] for field, each in zip(("ize", "email", "email"), report["failed"], strict=True)
    )
    assert stored(people) == [ROWS[0], ROWS[4]]


def test_rows_keep_their_numbers_and_order_across_pieces(people):
    lines = [f"p{number},{'x' if number % 2 else number}\n".encode() for number in range(1, 2_401)]
    report = expect(upload(people, iter([b"email,size\n", *lines])), 200)
    assert [(each["row"], each["line"]) for each in report["failed"]] == [(n, n + 1) for n in range(1, 2_401, 2)]
    assert [data["size"] for data in stored(people)] == list(range(2, 2_401, 2))


def test_imported_rows_start_jobs(people):
    people.save("hello", render("say", "{{ event.isImport() }}"), trigger={"type": "record", "entity": "person"})
    expect(upload(people, "email\na\n"), 200)
    [batch] = eventually(lambda: people.items("/batches"))
    assert action(people.ended(batch["id"]), "say")["result"]["content"] == "true"


def test_rows_that_start_no_job_still_have_events_that_explain_it_and_can_be_replayed(people):
    trigger = {"type": "record", "entity": "person"}
    people.save("hello", render("say"), trigger=trigger | {"imports": False})
    assert expect(upload(people, "email\na\nb\n"), 200)["created"] == 2
    for record in people.items("/records/person"):
        [event] = people.read("/search", q=record["id"])["events"]
        assert "imports: false" in people.read(f"/events/{event['id']}")["jobs"][0]["reason"]
    assert (len(people.items("/events")), people.items("/batches")) == (2, [])
    people.save("hello", render("say"), trigger=trigger)
    assert people.read("/bulk/replay", job="hello", since="2000-01-01T00:00:00Z")["count"] == 2


def test_a_row_that_starts_no_job_wakes_a_batch_that_waits_for_it(people):
    wait = {"name": "wait", "type": "wait_for_event", "event_type": "hookline.record.created"}
    people.save("main", wait | {"match": {"data.email": "b"}})
    batch = people.start("main")
    assert people.read(f"/batches/{batch}", wait=30)["status"] == "waiting"
    expect(upload(people, "email\na\nb\n"), 200)
    assert action(people.ended(batch), "wait")["result"]["data"]["data"] == {"email": "b"}


def test_imported_rows_start_a_job_that_takes_hooklines_events(people):
    people.save("hello", render("say"), trigger={"type": "event", "event_type": "hookline.record.*"})
    expect(upload(people, "email\na\n"), 200)
    [batch] = eventually(lambda: people.items("/batches"))
    assert people.ended(batch["id"])["status"] == "success"


def test_a_refused_file_creates_nothing(people):
    good = b"email,size\n" + b"".join(b"p%d,1\n" % number for number in range(3_000))
    assert "charset=windows-1252" in expect(upload(people, good + b"\xe9,1\n"), 400)["detail"]
    assert "line 3002" in expect(upload(people, good + b'"open,1\nq,1\n'), 400)["detail"]
    assert (
        "gzip" in expect(upload(people, gzip.compress(good)[:-9], headers={"Content-Encoding": "gzip"}), 400)["detail"]
    )
    assert "text/csv" in expect(upload(people, good, "application/pdf"), 415)["detail"]
    expect(upload(people, good, "text/csv; charset=utf-16"), 400)
    expect(upload(people, good, decimal="dot"), 422)
    expect(people.post("/records/nobody/import", json=[{}]), 404)
    assert stored(people) == []


@pytest.mark.parametrize("charset", ["windows-1252", "utf-16", "utf-16le"])
def test_the_charset_and_the_decimal_mark_can_be_named(people, charset):
    expect(
        upload(people, "email\tsize\né\t1.234\n".encode(charset), f"text/csv; charset={charset}", decimal="comma"), 200
    )
    assert stored(people) == [{"email": "é", "size": 1234}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le", "utf-16be"])
@pytest.mark.parametrize(
    ("media", "text"),
    [
        ("text/tab-separated-values", "email\r\nKöln😀\r\n"),  # Excel's "Unicode Text"
        ("text/csv; charset=windows-1252", "email\nKöln😀"),
        ("application/x-ndjson", '{"email": "Köln😀"}'),
        ("application/json", ' [{"email": "Köln😀"}]\r\n'),
    ],
)
def test_a_byte_order_mark_says_how_the_file_is_encoded(people, media, text, encoding):
    expect(upload(people, f"\ufeff{text}".encode(encoding), media), 200)
    assert stored(people) == [{"email": "Köln😀"}]


def test_a_repeated_idempotency_key_gets_the_first_answer(people):
    first, second = (expect(upload(people, FILES["text/csv"], headers={"Idempotency-Key": "k"}), 200) for _ in range(2))
    assert (first["created"], second, len(stored(people))) == (2, first, 2)


def test_the_upload_has_a_limit_after_gzip(tmp_path):
    with (
        DevServer(tmp_path, {"HOOKLINE_MAX_UPLOAD_BYTES": "1000"}) as dev,
        Operator(dev.url, dev.operator_key) as operator,
        operator.new_tenant() as tenant,
    ):
        expect(tenant.put("/entities/person", json={}), 201)
        content = b"email\n" + b"a\n" * 1_000
        for body, headers in ((content, {}), (gzip.compress(content), {"Content-Encoding": "gzip"})):
            assert "HOOKLINE_MAX_UPLOAD_BYTES" in expect(upload(tenant, body, headers=headers), 413)["detail"]
        assert stored(tenant) == []


@pytest.mark.parametrize(
    ("content", "line", "sheet_row"),
    [('"A title\non two lines"\n\nemail,size\n"a\nb",1\n\nc,tall\n', 8, 6), ("sep=|\nemail|size\nc|tall\n", 3, 2)],
)
def test_a_bad_row_has_the_number_that_a_spreadsheet_gives_it(people, content, line, sheet_row):
    [failure] = expect(upload(people, content), 200)["failed"]
    assert (failure["line"], failure["sheet_row"]) == (line, sheet_row)


def test_an_import_with_a_key_tells_its_progress_and_can_be_stopped_before_it_begins(people):
    path, content = "/entities/person/imports", '{"email": "a"}\n\n{"size": 1}\n'
    expect(people.get(f"{path}/first"), 404)
    upload(people, content, "application/x-ndjson", {"Idempotency-Key": "first"})
    progress = people.read(f"{path}/first")
    assert [progress[name] for name in ("status", "total", "created", "failed", "line")] == ["done", 2, 1, 1, 3]

    expect(people.post(f"{path}/second/stop"), 204)
    report = expect(upload(people, "email\nb", headers={"Idempotency-Key": "second"}), 200)
    assert report == {"created": 0, "deferred": 0, "failed": [], "stopped": True}
    assert people.read(f"{path}/second")["status"] == "stopped"
    assert stored(people) == [{"email": "a"}]
