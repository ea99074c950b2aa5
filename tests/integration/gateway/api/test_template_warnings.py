"""A template that goes on with a value that is probably wrong warns its batch."""

import json

import pytest

from tests.support.actions import call, loop, on_event, render
from tests.support.client import action
from tests.support.recorder import Answer

AMOUNT = "{{ event.getData()|float }}"


def test_text_that_is_no_number_warns_and_the_call_goes_out_once(tenant, remote):
    batch = tenant.run(
        render("fine", "{{ 1 }}"), call("post", remote.on("/", Answer(200)), json={"n": AMOUNT}), data="43,50"
    )
    [warning] = batch["warnings"]
    assert (batch["status"], warning["action"]) == ("success", "post")
    assert warning["message"].startswith("json.n: |float gave 0.0") and '"43,50"' in warning["message"]
    assert action(batch, "post")["attempts"] == 1
    assert tenant.items("/batches")[0]["warnings"] == [warning]


@pytest.mark.parametrize(
    ("template", "named"),
    [
        ("Bearer {{ siteData.get('crm-kee') }}", "'crm-kee'"),
        ("{{ siteData.get('token') }}:{{ siteData.get('crm-kee')|default('x') }}", "'crm-kee'"),
        ("{{ siteData.get('crm-' ~ event.getData()) }}", '"crm-north"'),
        ("{% include 'part.txt' %}", "'in-a-file'"),
        ("{{ siteData.get(siteData.get('token')) }}", "of that name"),
    ],
)
def test_a_site_data_key_that_is_not_set(tenant, template, named):
    tenant.set("token", "hunter2", secret=True)
    tenant.put("/templates/part.txt", content="{{ siteData.get('in-a-file') }}").raise_for_status()
    [warning] = tenant.run(render("a", template), data="north")["warnings"]
    assert warning["action"] == "a" and named in warning["message"] and "hunter2" not in warning["message"]


def test_a_key_that_is_tested_for_or_null_is_quiet(tenant):
    tenant.set("empty", None)
    template = (
        "{{ siteData.get('a') or 'x' }}{{ siteData.get('b')|default('y', true) }}{{ siteData.get('empty') }}"
        "{% set c = siteData.get('c') %}{% if c %}{{ c }}{% endif %}{{ siteData.get('d' ~ 1) is none }}"
    )
    batch = tenant.run(render("a", template))
    assert (action(batch, "a")["result"]["content"], batch["warnings"]) == ("xytrue", [])


def test_no_warning_quotes_a_secret(tenant):
    tenant.set("token", "hunter2", secret=True)
    batch = tenant.run(
        render("read", "{{ siteData.get('token')|reverse|int }}"),
        render("came_back", "{{ event.getData().echo|int }}"),
        render("private", "{{ event.getData().pin|int }}", sensitive=True),
        data={"echo": "is hunter2", "pin": "12-34"},
    )
    assert [warning["action"] for warning in batch["warnings"]] == ["read", "came_back", "private"]
    assert not any(secret in json.dumps(batch["warnings"]) for secret in ("hunter2", "2retnuh", "12-34"))


def test_a_batch_keeps_twenty_warnings(tenant):
    warnings = tenant.run(*(render(f"a{n}", AMOUNT) for n in range(30)), data="x")["warnings"]
    assert len(warnings) == 21 and "more warnings" in warnings[-1]["message"]


def test_a_retry_does_not_repeat_a_warning(tenant):
    failed = tenant.run(render("a", "{{ 1 / event.getData()|float }}"), data="x")
    assert len(failed["warnings"]) == 1 and tenant.retry(failed["id"])["warnings"] == failed["warnings"]


@pytest.mark.parametrize("synchronous", [False, True])
def test_the_elements_of_a_loop_warn_their_batch_once(tenant, synchronous):
    each = loop("each", render("price", "{{ loopElement|float }}"))
    batch = tenant.run(each, data=["1.5", *(f"{n},5" for n in range(7))], synchronous=synchronous)
    [warning] = batch["warnings"]
    assert warning["action"] == "price"
    assert warning["message"].endswith('"0,5") [element 1 of each; elements with warnings: 7 of 8]')
    assert [len(element["warnings"]) for element in tenant.elements(batch["id"])] == [0] + [1] * 7


def test_from_a_nested_loop_and_from_collect(tenant):
    inner = loop(
        "inner", render("a"), source={"template": "{{ loopHelper.add(loopElement) }}"}, collect="loopElement|int"
    )
    [warning] = tenant.run(loop("outer", inner), data=["x", "y"])["warnings"]
    assert warning["action"] == "collect" and "[element 0 of inner;" in warning["message"]


def test_conditions_and_keys_warn_the_batch_or_say_why_there_is_none(tenant):
    for job, test in (("small", "< 10"), ("large", "> 10")):
        conditions = [{"expression": f"event.getData()|float {test}"}]
        tenant.save(
            job, render("a"), trigger=on_event("paid"), conditions=conditions, concurrency={"limit": 1, "key": AMOUNT}
        )
    event = tenant.publish("paid", "43,50")
    [batch] = tenant.batches_of(event)
    assert [warning["action"] for warning in batch["warnings"]] == ["conditions", "concurrency"]
    assert "43,50" in next(job["reason"] for job in tenant.dispatched(event)["jobs"] if job["job"] == "large")
    skipped = tenant.ended(tenant.start("large", "43,50"))
    assert skipped["status"] == "skipped" and "conditions" in [warning["action"] for warning in skipped["warnings"]]
