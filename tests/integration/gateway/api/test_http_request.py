import gzip

from tests.support.actions import call, loop
from tests.support.client import action
from tests.support.recorder import Answer

BUSY = Answer(503, b"try later", {"Retry-After": "0"})


def test_data_stays_data_wherever_it_lands(tenant, remote):
    value = "{{ event.getData() }}"
    as_json = {"content-type": "application/json"}
    batch = tenant.run(
        call("url", remote.url(f"/{value}?a={value}"), query={"b": [value, 2]}),
        call("text", remote.url("/"), method="put", headers=as_json, body=f'{{"a": "{value}"}}'),
        call("form", remote.url("/"), method="POST", form={"a": value}),
        data='/"&',
    )
    url, text, form = remote.requests
    assert (url.path, url.query) == ("/%2F%22%26", "a=%2F%22%26&b=%2F%22%26&b=2")
    assert (text.method, text.json()) == ("PUT", {"a": '/"&'})
    assert (form.body, form.headers["content-type"]) == (b"a=%2F%22%26", "application/x-www-form-urlencoded")
    assert action(batch, "text")["request"]["body"] == text.body.decode()


def test_responses(tenant, remote):
    xml = {"Content-Type": "text/xml", "Content-Encoding": "gzip"}
    answers = {
        "json": Answer(body={"a": 1}),
        "xml": Answer(body=gzip.compress(b"<a>1</a>"), headers=xml),
        "broken": Answer(body=b"{", headers={"Content-Type": "application/json"}),
        "binary": Answer(body=b"\x89\xff\x00"),
    }
    calls = [call(name, remote.on(f"/{name}", answer)) for name, answer in answers.items()]
    results = [each["result"] for each in tenant.run(*calls, call("raw", remote.url("/json"), parse=False))["actions"]]
    assert [each["responseData"] for each in results] == [{"a": 1}, {"a": "1"}, None, None, None]
    assert [each["responseBody"] for each in results] == ['{"a": 1}', "<a>1</a>", "{", None, '{"a": 1}']
    assert (results[0]["responseCode"], results[0]["responseHeaders"]["content-type"]) == (200, "application/json")


def test_retries_keep_the_idempotency_key_and_end(tenant, remote):
    batch = tenant.run(
        call("flaky", remote.on("/flaky", BUSY, Answer(409)), retries=3, accept_status="2**,409"),
        call("down", remote.on("/down", BUSY), retries=2),
    )
    assert [(each["status"], each["attempts"]) for each in batch["actions"]] == [("success", 2), ("error", 3)]
    assert "503" in batch["error"]["message"] and "try later" in batch["error"]["message"]
    assert len({(request.path, request.headers["idempotency-key"]) for request in remote.requests}) == 2


def test_each_element_has_its_own_idempotency_key(tenant, remote):
    tenant.run(loop("each", call("a", remote.url("/")), call("b", remote.url("/"))), data=[1, 1])
    assert len({request.headers["idempotency-key"] for request in remote.requests}) == 4


def test_redirects_are_followed_unless_accepted(tenant, remote):
    moved = remote.on("/old", Answer(302, headers={"Location": "/new"}))
    batch = tenant.run(call("follow", moved), call("stay", moved, accept_status="302"))
    assert [each["result"]["responseCode"] for each in batch["actions"]] == [200, 302]


def test_a_request_that_cannot_be_made_fails_with_the_cause(tenant, remote):
    causes = {
        "scheme": ({"url": "ftp://127.0.0.1/"}, "http"),
        "empty": ({"url": "{{ nothing }}"}, "URL"),
        "header": ({"headers": {"X-Name": "{{ event.getData() }}"}}, "X-Name"),
        "method": ({"method": "{{ 'GET /' }}"}, "method"),
        "timeout": ({"timeout": "{{ 1 }}"}, "timeout"),
        "charset": ({"headers": {"Content-Type": "text/plain; charset=ascii"}, "body": "é"}, "charset"),
    }
    calls = [call(name, remote.url("/"), continue_on_error=True) | settings for name, (settings, _) in causes.items()]
    batch = tenant.run(*calls, data="a\nb")
    for name, (_, cause) in causes.items():
        assert cause.lower() in action(batch, name)["error"].lower()
    assert remote.requests == []


def test_a_synchronous_job_does_not_wait_past_its_deadline(tenant, remote):
    url = remote.on("/", Answer(429, headers={"Retry-After": "600"}))
    assert "time limit" in tenant.run(call("a", url, retries=1), synchronous=True)["error"]["message"]
