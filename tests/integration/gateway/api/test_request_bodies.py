"""Files, parts, forms and cookies going out, and binary bodies coming in."""

import email
import email.policy
import hmac
from urllib.parse import parse_qsl

from tests.support.actions import call, loop, on_web, render
from tests.support.client import action, expect
from tests.support.recorder import Answer

LARGE = bytes(range(256)) * 20_000


def parts_of(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts()
    return [
        (part.get_param("name", header="content-disposition"), part.get_filename(), part.get_payload(decode=True))
        for part in parts
    ]


def test_a_file_is_sent_whole_again_after_a_redirect(tenant, remote):
    expect(tenant.put("/files/scan.png", content=LARGE), 201)
    moved = remote.on("/moved", Answer(307, headers={"Location": "/in"}))
    batch = tenant.run(call("send", moved, method="PUT", file="/scan.png"))
    assert [(each.body == LARGE, each.headers["Content-Type"]) for each in remote.requests] == [(True, "image/png")] * 2
    assert action(batch, "send")["request"]["file"]["size"] == len(LARGE)
    assert tenant.run(call("send", moved, file="/none.png"))["error"]["message"] == "there is no file /none.png"


def test_parts_keep_users_text_as_text(tenant, remote):
    for name in "ab":
        expect(tenant.put(f"/files/{name}.txt", content=name.encode()), 201)
    parts = {
        "note": ["{{ event.getData().note }}", 7],
        "one": {"file": "/a.txt", "filename": "{{ event.getData().name }}"},
        "all": {"file": "{{ ['/a.txt', '/b.txt'] }}"},
        "none": {"file": "{{ omit }}"},
    }
    send = call("send", remote.url("/in"), method="POST", multipart=parts)
    assert tenant.run(send, data={"note": "x\r\n--y", "name": 'é"\r\nX: 1.txt'})["status"] == "success"
    assert parts_of(remote.requests[0]) == [
        ("note", None, b"x\r\n--y"),
        ("note", None, b"7"),
        ("one", "é%22%0D%0AX: 1.txt", b"a"),
        ("all", "a.txt", b"a"),
        ("all", "b.txt", b"b"),
    ]
    assert "in place of text" in tenant.run(send, data={"note": {"file": "/b.txt"}})["error"]["message"]
    assert len(remote.requests) == 1


def test_a_cursor_in_brackets_replaces_only_its_own_field(tenant, remote):
    url = remote.on("/in", Answer(body={"rows": [1], "next": "c"}), Answer(body={"rows": [2], "next": ""}))
    request = {
        "url": f"{url}?page[after]=&own=a%2Fb",
        "query": {"page": {"size": 5}, "ids": [1]},
        "form_style": "brackets",
    }
    source = {
        "request": request,
        "path": "rows",
        "next_query": "responseData.next and {'page': {'after': responseData.next}}",
    }
    assert action(tenant.run(loop("each", render("say"), source=source)), "each")["result"]["total"] == 2
    assert parse_qsl(remote.requests[1].query) == [
        ("own", "a/b"),
        ("page[size]", "5"),
        ("ids[0]", "1"),
        ("page[after]", "c"),
    ]


def test_cookies_of_a_login_that_redirects_are_read_and_kept_secret(tenant, remote):
    cookie = "sid=the-session-id=; Expires=Wed, 21 Oct 2099 07:28:00 GMT; HttpOnly"
    login = remote.on("/login", Answer(302, headers={"Location": "/home", "Set-Cookie": cookie}))
    remote.on("/home", Answer(headers={"Set-Cookie": "theme=dark"}))
    header = "{% for name, value in runData.get('login').responseCookies|items %}{{ name }}={{ value }};{% endfor %}"
    batch = tenant.run(call("login", login, cookies=True), call("next", remote.url("/in"), headers={"Cookie": header}))
    assert remote.received("/in")[0].headers["Cookie"] == "sid=the-session-id=;theme=dark;"
    assert "the-session-id" not in str(tenant.log(batch["id"]))


def test_a_binary_body_is_saved_only_once_its_signature_holds(tenant):
    tenant.set("key", "k", secret=True)
    body, say = b"\xff\x00\x01", render("say", "{{ event.getData().name }}")
    tenant.save("text", say, trigger=on_web("text"))
    assert "binary: true" in expect(tenant.web("text", content=body), 400)["detail"]
    tenant.save("main", say, trigger=on_web("in", {"type": "hmac", "secret": "key"}, binary=True))
    headers = {"Content-Type": "application/pdf", "X-Signature": "00"}
    assert tenant.web("in", content=body, headers=headers).status_code == 401 and tenant.items("/files") == []
    headers["X-Signature"] = hmac.digest(b"k", body, "sha256").hex()
    [batch] = tenant.batches_of(expect(tenant.web("in", content=body, headers=headers), 202)["event_id"])
    name = action(batch, "say")["result"]["content"]
    assert name.endswith("/file.pdf") and tenant.get(f"/files{name}").content == body


def test_the_triggers_charset_serves_a_sender_that_names_none(tenant):
    reply = {"name": "say", "type": "http_response", "body": "{{ event.getData().city }}"}
    tenant.save("main", reply, trigger=on_web("in", charset="latin-1"), synchronous=True)
    form = "application/x-www-form-urlencoded"
    assert tenant.web("in", content=b"city=K%F6ln", headers={"Content-Type": form}).text == "Köln"
    assert (
        tenant.web("in", content=b"city=K%C3%B6ln", headers={"Content-Type": f"{form}; charset=utf-8"}).text == "Köln"
    )
    tenant.save(
        "main",
        reply | {"body": "{{ event.getData().content_type }}"},
        trigger=on_web("in", charset="latin-1", binary=True),
        synchronous=True,
    )
    assert (
        tenant.web("in", content=b"K\xf6ln", headers={"Content-Type": "text/csv"}).text == "text/csv; charset=latin-1"
    )
    refusal = expect(tenant.put("/hooks/main", json={"trigger": on_web("in", charset="klingon"), "actions": []}), 422)
    assert refusal["errors"][0]["path"] == "trigger.charset"
