"""A request's `poll`, and retries for a length of time. What takes days is in the tests of `hookline test`."""

from tests.support.actions import call
from tests.support.client import action
from tests.support.recorder import Answer
from tests.support.waiting import eventually

OPEN, DONE = Answer(body={"state": "open"}), Answer(body={"state": "done"})
UNTIL_DONE = {"until": "responseData.state == event.getData()", "every": 1}


def keys(remote):
    return [each.headers["Idempotency-Key"] for each in remote.requests]


def test_each_poll_has_its_own_key_and_retries_and_the_body_is_logged_once(tenant, remote):
    busy = Answer(503, headers={"Retry-After": "0"})
    url = remote.on("/", busy, OPEN, busy, DONE)
    batch = tenant.run(call("a", url, method="POST", body="ask", poll=UNTIL_DONE, retries=1), data="done")
    polled = action(batch, "a")
    assert (polled["result"]["responseData"], polled["attempts"], polled["request"]["body"]) == (DONE.body, 4, "ask")
    first, first_again, second, second_again = keys(remote)
    assert first == first_again != second == second_again
    requests = [each["data"]["request"] for each in tenant.log(batch["id"]) if each["type"] == "action.started"]
    assert [each.get("body") for each in requests] == ["ask", None, None, None]
    assert {each.body for each in remote.requests} == {b"ask"}


def test_it_times_out_and_a_retry_polls_with_new_keys(tenant, remote):
    batch = tenant.run(call("a", remote.on("/", OPEN), poll=UNTIL_DONE | {"timeout": 1}), data="done")
    assert batch["error"]["code"] == "timeout"
    assert batch["error"]["message"].endswith('within 1 s; the last response had status 200: {"state": "open"}')
    remote.on("/", DONE)
    assert tenant.retry(batch["id"])["status"] == "success"
    assert len(set(keys(remote))) == len(remote.requests)


def test_between_polls_the_batch_says_why_and_until_when(tenant, remote):
    tenant.save("main", call("a", remote.on("/", OPEN), poll=UNTIL_DONE | {"every": 600}))
    started = tenant.start("main", "done")
    batch = eventually(lambda: (found := tenant.read(f"/batches/{started}"))["retry_at"] and found)
    assert (batch["status"], batch["reason"].partition(":")[0]) == ("running", "a is polling")


def test_a_synchronous_job_polls_in_place_but_not_past_its_time(tenant, remote):
    url = remote.on("/", OPEN, DONE, OPEN)
    late = call("late", url, poll=UNTIL_DONE | {"every": 600})
    batch = tenant.run(call("soon", url, poll=UNTIL_DONE), late, data="done", synchronous=True)
    assert (batch["error"]["action"], batch["error"]["code"], len(remote.requests)) == ("late", "timeout", 3)


def test_a_sensitive_response_is_not_quoted(tenant, remote):
    url = remote.on("/", Answer(body={"pin": "a-hidden-pin"}))
    ask = {"sensitive": True, "continue_on_error": True}
    slow = call("slow", url, poll={"until": "false", "timeout": 1}, **ask)
    batch = tenant.run(slow, call("bad", url, poll={"until": "responseData.pin | date('%Y')"}, **ask))
    assert [each["error_code"] for each in batch["actions"]] == ["timeout", "template"]
    assert "a-hidden-pin" not in str([batch, tenant.log(batch["id"])])


def test_long_retries_keep_one_key_and_spare_a_final_status(tenant, remote):
    retries = {"for_seconds": 600, "max_pause": 1, "statuses": "409"}
    batch = tenant.run(call("a", remote.on("/", Answer(409), Answer(503)), retries=retries))
    assert (batch["error"]["code"], len(keys(remote)), len(set(keys(remote)))) == ("http_status", 2, 1)
