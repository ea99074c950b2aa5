"""A failure's code, wherever it is shown."""

from tests.support.actions import call, fail, loop, on_event, render
from tests.support.client import action
from tests.support.recorder import Answer
from tests.support.waiting import eventually


def test_each_kind_of_failure_has_its_code(tenant, remote):
    busy, garbled = (
        remote.on("/busy", Answer(503)),
        remote.on("/garbled", Answer(200, b"{", {"Content-Type": "application/json"})),
    )
    oauth = {"type": "oauth2", "token_url": busy, "client_id": "a", "client_secret": "b"}
    failing = {
        "http_status": call("a", busy),
        "no_token": call("a", busy, auth=oauth),
        "invalid": call("a", "ftp://127.0.0.1/"),
        "template": {"type": "render_template", "template": "{{ 1 / 0 }}"},
        "limit": {"type": "render_template", "template": "{{ range(10 ** 9) | list }}"},
        "not_found": {"type": "trigger_job", "job": "{{ 'nowhere' }}"},
        "bad_response": loop("a", call("never", busy), source={"request": {"url": garbled}}),
    }
    batch = tenant.run(*(each | {"name": code, "continue_on_error": True} for code, each in failing.items()))
    assert {code: action(batch, code)["error_code"] for code in failing} == {code: code for code in failing}


def test_the_batch_its_listing_its_elements_and_on_error_have_the_code(tenant, remote):
    each = loop("each", call("push", remote.on("/", Answer(503))), wait="success")
    told = {"name": "tell", "type": "render_template", "template": "{{ error.code }}"}
    batch = tenant.run(each, data=[1], on_error=[told])
    assert batch["error"]["code"] == action(batch, "each")["error_code"] == "elements_failed"
    assert "elements_failed" in action(batch, "tell")["result"].values()
    assert action(batch, "tell")["error_code"] is None
    assert [row["error"] for row in tenant.items("/batches", job="main")] == [batch["error"]]
    [element] = tenant.elements(batch["id"])
    assert element["error"]["code"] == action(element, "push")["error_code"] == "http_status"


def test_the_event_of_a_failed_batch_has_the_code(tenant):
    told = render("tell", "{{ event.getData().batch }} {{ event.getData().error.code }}")
    tenant.save("alarm", told, trigger=on_event("hookline.batch.failed"))
    failed = tenant.run(fail("a"))
    [alarm] = eventually(lambda: tenant.items("/batches", job="alarm"))
    assert action(tenant.ended(alarm["id"]), "tell")["result"]["content"] == f"{failed['id']} template"
