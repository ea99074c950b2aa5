"""Saving jobs, site data and template files."""

import pytest

from hookline.features.review.names import KEYS
from tests.support.actions import call, fail, loop, on_web, render, respond, stop, trigger, when
from tests.support.client import action, expect


def test_each_changed_save_is_a_version(tenant):
    job = {"trigger": {"type": "job"}, "actions": [render("a", "one")]}
    assert expect(tenant.put("/hooks/job", json=job), 201)["version"] == 1
    assert expect(tenant.put("/hooks/job", json=tenant.read("/hooks/job")), 200)["version"] == 1
    assert tenant.save("job", render("a", "two"))["version"] == 2
    versions = tenant.items("/hooks/job/versions", limit=1)
    assert [(each["version"], each["actions"][0]["template"]) for each in versions] == [(2, "two"), (1, "one")]
    expect(tenant.delete("/hooks/job"), 204)
    expect(tenant.get("/hooks/job"), 404)
    assert expect(tenant.put("/hooks/job", json=job), 201)["version"] == 3


def test_a_batch_finishes_on_its_version_though_the_job_changes_and_goes(tenant, remote):
    with remote.holding("/slow") as url:
        tenant.save("job", call("a", url), render("b", "old"))
        batch = tenant.start("job")
        remote.wait_for("/slow")
        tenant.save("job", call("a", url), render("b", "new"))
        expect(tenant.delete("/hooks/job"), 204)
    assert action(tenant.ended(batch), "b")["result"] == {"content": "old"}


def nested(depth):
    return when(f"level-{depth}", "true", *([nested(depth - 1)] if depth > 1 else []))


@pytest.mark.parametrize(
    ("settings", "path", "hint"),
    [
        ({"synchronus": True}, "synchronus", "'synchronous'"),
        ({"name": "another"}, "name", "URL"),
        ({"trigger": {"type": "webb"}}, "trigger.type", "'web'"),
        ({"trigger": on_web("a/x{b}")}, "trigger.path", "x{b}"),
        ({"trigger": on_web("a", dedupe="k"), "synchronous": True}, "trigger.dedupe", "asynchronous"),
        ({"actions": [call("a", "u", timeout=5)]}, "actions.0.timeout", "10 to 120"),
        ({"actions": [call("a", "u", body="", json={})]}, "actions.0", "one of"),
        ({"actions": [loop("a", render("a"))]}, "actions.0.actions.0.name", "actions.0"),
        ({"actions": [render(f"a{n}") for n in range(501)]}, "actions.500", "HOOKLINE_MAX_ACTIONS"),
        ({"actions": [nested(11)]}, "actions.0" + ".branches.0.actions.0" * 10, "HOOKLINE_MAX_ACTION_NESTING"),
    ],
)
def test_an_invalid_job_is_refused_with_the_path_at_fault(tenant, settings, path, hint):
    response = tenant.put("/hooks/job", json={"trigger": {"type": "job"}, "actions": [], **settings})
    [fault] = expect(response, 422)["errors"]
    assert fault["path"] == path and hint in fault["message"]
    assert tenant.items("/hooks") == []


@pytest.mark.parametrize(
    ("actions", "code", "path"),
    [
        ([render("a", "{{ x ")], "template_syntax", "actions.0.template"),
        ([call("a", "https://a.example", json={"k": ["{$x}"]})], "template_syntax", "actions.0.json.k.0"),
        ([loop("a", render("b", published=False))], "unpublished_nested", "actions.0.actions.0.published"),
        ([when("a", "true", stop(), render("b"))], "stop_not_last", "actions.0.branches.0.actions.0"),
        ([render("a", "{{ runData.get('b') }}")], "unknown_reference", "actions.0.template"),
        ([render("a", "{% include 'b' %}")], "unknown_reference", "actions.0.template"),
        ([trigger("a", "missing")], "unknown_reference", "actions.0.job"),
        ([loop("l", stop(clean_up=True))], "clean_up_in_loop", "actions.0.actions.0.clean_up"),
        (
            [{"name": "c", "type": "condition", "branches": [{"criteria": {"a": {"bigger": 1}}, "actions": []}]}],
            "invalid_criteria",
            "actions.0.branches.0.criteria",
        ),
        ([respond()], "reply_unused", "actions.0"),
        ([trigger("a", "caller")], "recursion", "actions.0.job"),
    ],
)
def test_warnings(tenant, actions, code, path):
    tenant.save("caller", trigger("back", "job"))
    assert [(each["code"], each["path"]) for each in tenant.save("job", *actions)["warnings"]] == [(code, path)]


def test_a_path_and_method_belong_to_one_job(tenant):
    tenant.save("first", trigger=on_web("orders/{id}"))
    taken = tenant.put("/hooks/second", json={"trigger": on_web("/orders/{number}/"), "actions": []})
    assert expect(taken, 409)["type"] == "urn:hookline:path-taken"
    tenant.save("second", trigger=on_web("orders/{number}", methods=["GET"]))


def test_site_data(tenant):
    assert expect(tenant.put("/site-data/b", json={"value": None}), 201)["value"] is None
    expect(tenant.put("/site-data/b", json={"value": {"x": [1]}}), 200)
    tenant.set("a", "hidden", secret=True)
    listed = tenant.items("/site-data", limit=1)
    assert [(each["key"], each["value"]) for each in listed] == [("a", "***"), ("b", {"x": [1]})]
    expect(tenant.delete("/site-data/b"), 204)
    assert action(tenant.run(render("a", "[{{ siteData.get('b') }}]")), "a")["result"] == {"content": "[]"}


def test_template_files(tenant):
    child = "{% extends 'mail/base.html' %}{% block b %}{{ event.getData() }}{% endblock %}"
    [warning] = expect(tenant.put("/templates/mail/child.html", content=child), 201)["warnings"]
    assert warning["code"] == "unknown_reference"
    expect(tenant.put("/templates/mail/base.html", content="\ufeff<p>{% block b %}{% endblock %}</p>\n"), 201)
    read = tenant.get("/templates/mail/child.html")
    assert (read.text, read.headers["content-security-policy"]) == (child, "sandbox")
    assert [each["path"] for each in tenant.items("/templates", limit=1)] == ["mail/base.html", "mail/child.html"]
    page = render("page", None, template_file="mail/child.html")
    assert action(tenant.run(page, data="<b>"), "page")["result"] == {"content": "<p>&lt;b&gt;</p>\n"}
    expect(tenant.delete("/templates/mail/base.html"), 204)
    assert "mail/base.html" in tenant.run(page)["error"]["message"]
    expect(tenant.put("/templates/a/%2E%2E/b", content=""), 422)


def test_warnings_follow_the_site_data_and_the_template_files(tenant):
    expect(tenant.put("/templates/sign.txt", content="{{ siteData.get('sender') }}"), 201)
    [warning] = tenant.save("job", render("a", "{% include 'sign.txt' %}"), **{"x-mine": 1})["warnings"]
    assert warning["message"].startswith("template file 'sign.txt', line 1: there is no site data 'sender'")
    expect(tenant.put("/site-data/sender", json={"value": "Ann"}), 201)
    assert tenant.read("/hooks/job")["warnings"] == []
    expect(tenant.put("/templates/sign.txt", content="{% if %}"), 200)
    assert [warning["code"] for warning in tenant.read("/hooks/job")["warnings"]] == ["template_syntax"]


def test_the_review_knows_every_key_that_a_template_sees(tenant):
    mappings = {"a": "batch", "b": "error", "c": "event.getRequest()"}
    listing = [render(name, f"{{{{ {mapping}|join(' ') }}}}") for name, mapping in mappings.items()]
    tenant.save("main", fail("fails"), on_error=listing, trigger=on_web("in"))
    [batch] = tenant.batches_of(expect(tenant.web("in"), 202)["event_id"])
    for name, mapping in mappings.items():
        assert set() < set(action(batch, name)["result"]["content"].split()) <= set(KEYS[mapping])


def test_the_warnings_of_a_job_that_is_read_again_follow_its_neighbours(tenant):
    def codes():
        return [warning["code"] for warning in tenant.read("/hooks/caller")["warnings"]]

    tenant.save("caller", {"name": "a", "type": "trigger_job", "job": "callee"})
    assert codes() == codes() == ["unknown_reference"]
    tenant.save("callee", render("a"))
    assert codes() == []
