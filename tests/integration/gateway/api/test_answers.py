"""An answer goes to the question that it was meant for, once, and what the person wrote is kept."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.actions import render
from tests.support.client import action, expect
from tests.support.waiting import eventually


def approval(name, **settings):
    return {"name": name, "type": "approval", **settings}


def asked(tenant, name):
    return eventually(lambda: next((each for each in tenant.items("/approvals") if each["action"] == name), None))


def resume(tenant, asking, status=202, headers=None, **body):
    return expect(tenant.post(f"/batches/{asking['batch']}/resume", json=body, headers=headers), status)


@pytest.fixture
def manager(tenant):
    """The first of two questions."""
    tenant.save("main", approval("manager"), approval("finance"))
    tenant.start("main")
    return asked(tenant, "manager")


def test_an_answer_that_names_its_question_passes_no_other(tenant, manager):
    assert tenant.read(f"/batches/{manager['batch']}")["question"] == manager["question"]
    assert resume(tenant, manager, approved=True, question=manager["question"])["action"] == "manager"
    finance = asked(tenant, "finance")
    assert "closed" in resume(tenant, manager, 409, approved=True, question=manager["question"])["detail"]
    resume(tenant, manager, 409, approved=True, question="")
    resume(tenant, finance, approved=True, question=finance["question"])
    assert tenant.ended(manager["batch"])["question"] is None


def test_repeats_under_one_key_all_get_the_first_reply(tenant, manager):
    def send(_=None):
        return resume(tenant, manager, headers={"Idempotency-Key": "k"}, approved=True)

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(send, range(6)))
    finance = asked(tenant, "finance")
    assert {reply["question"] for reply in (*replies, send())} == {manager["question"]}
    assert tenant.items("/approvals") == [finance]


def test_an_answer_to_another_question_is_no_repeat_even_under_the_same_key(tenant, manager):
    def send(asking, approved):
        return resume(tenant, asking, headers={"Idempotency-Key": "k"}, approved=approved, question=asking["question"])

    assert send(manager, True) == send(manager, True)
    assert send(asked(tenant, "finance"), False)["action"] == "finance"
    assert tenant.ended(manager["batch"])["status"] == "error"


def test_a_retry_asks_a_new_question_and_takes_a_key_too(tenant, manager):
    def retry():
        expect(tenant.post(f"/batches/{manager['batch']}/retry", headers={"Idempotency-Key": "k"}), 202)

    resume(tenant, manager, approved=False)
    tenant.ended(manager["batch"])
    retry()
    assert asked(tenant, "manager")["question"] != manager["question"]
    resume(tenant, manager, 409, approved=True, question=manager["question"])
    resume(tenant, manager, approved=False)
    tenant.ended(manager["batch"])
    retry()
    assert tenant.read(f"/batches/{manager['batch']}")["status"] == "error"


def test_a_comment_or_a_question_alone_approves_nothing(tenant, manager):
    resume(tenant, manager, 422, comment="I would rather not")
    resume(tenant, manager, 422, question=manager["question"])
    resume(tenant, manager, 422, approved=True, comment="x" * 2_001)
    assert tenant.items("/approvals") == [manager]


def test_a_refusal_keeps_its_comment_and_its_data(tenant):
    told = render("told", "{{ error.message }} / {{ runData.get('finance').data.code }}")
    tenant.save("main", approval("manager"), approval("finance"), on_error=[told])
    batch = tenant.start("main")
    resume(tenant, asked(tenant, "manager"), approved=True, comment=" Fine by me\n")
    resume(tenant, asked(tenant, "finance"), approved=False, comment="No receipt", data={"code": 7})
    ended = tenant.ended(batch)
    assert action(ended, "manager")["result"] == {
        "approved": True,
        "data": None,
        "by": "admin",
        "comment": "Fine by me",
    }
    assert action(ended, "finance")["result"] == {
        "approved": False,
        "data": {"code": 7},
        "by": "admin",
        "comment": "No receipt",
    }
    assert action(ended, "told")["result"]["content"] == "the approval was refused by admin: No receipt / 7"


def test_the_error_of_a_sensitive_approval_does_not_quote_the_comment(tenant):
    tenant.save("main", approval("ask", sensitive=True))
    batch = tenant.start("main")
    resume(tenant, asked(tenant, "ask"), approved=False, comment="On sick leave")
    assert "sick" not in str(tenant.ended(batch))
