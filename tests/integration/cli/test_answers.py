"""`approvals`, `approve`, `reject` and `retry --elements`."""

from tests.integration.cli.commands import job, write
from tests.support.actions import loop, render
from tests.support.waiting import eventually


def started(hookline, name, data="null"):
    return hookline("send", "--job", name, data, "--wait", "--json").json["batch"]


def test_questions_are_listed_and_answered(hookline):
    def asked(name):
        return eventually(lambda: [each for each in hookline("approvals", "--json").json if each["action"] == name])[0]

    assert "Nothing waits" in hookline("approvals").out
    hookline("apply", write(job("pay", *({"name": name, "type": "approval"} for name in ("manager", "finance")))))
    batch, first = started(hookline, "pay"), asked("manager")["question"]
    assert first in hookline("approvals").out and first in hookline("batch", batch).out
    assert "Approved manager" in hookline("approve", batch, first, "--data", '{"n": 1}').out
    second = asked("finance")["question"]
    assert hookline("approve", batch, first).code == 1
    hookline("reject", batch, second, "-m", "No receipt")
    assert "No receipt" in hookline("batch", batch, "--wait").out


def test_failed_elements_are_retried(hookline):
    def apply(template):
        hookline("apply", write(job("each", loop("l", render("a", template), wait="done"))))

    apply("{{ 1 // loopElement }}")
    batch = started(hookline, "each", "[0, 1, 0]")
    apply("mended")
    assert "2 failed elements of 1 loop" in hookline("retry", batch, "--elements", "--latest-version").out
    eventually(lambda: "3 elements: 3 success" in hookline("batch", batch).out)
    assert hookline("retry", "--all", "--elements").code == 2


def test_a_retry_of_elements_is_waited_for(hookline):
    def apply(*actions):
        hookline("apply", write(job("each", loop("l", *actions, wait="done"))))

    apply(render("a", "{{ 1 // loopElement }}"))
    batch = started(hookline, "each", "[0, 1, 0]")
    again = hookline("retry", batch, "--elements", "--wait")
    assert again.code == 1 and "only 1 of 3 elements succeeded" in again.err
    apply(render("a", "mended"), {"name": "pause", "type": "delay", "seconds": 1})
    assert hookline("retry", batch, "--elements", "--latest-version", "--wait").code == 0
    assert hookline("retry", batch, "--elements").code == 1  # none is left
