"""Polls, long retries, branches and outputs in `hookline test`, whose clock makes days cheap."""

import json
import re
from datetime import datetime
from itertools import pairwise

import pytest
from typer.testing import CliRunner

from hookline_cli.main import app
from tests.support.actions import call, loop, parallel, render, trigger
from tests.support.checkout import CHECKOUT

CLOCKED = "https://shop.example/{{ now() }}"
DAY_S = 86_400


@pytest.fixture
def run(tmp_path):
    def run(*actions, responses=(), approvals=(), expect, others=(), **settings):
        """What happened in a test that must pass."""
        jobs = [{"name": "main", "actions": actions, **settings}, *others]
        documents = (json.dumps({"kind": "job", "trigger": {"type": "job"}, **job}) for job in jobs)
        (tmp_path / "jobs.yaml").write_text("\n---\n".join(documents))
        test = {
            "name": "it",
            "job": "main",
            "run": {},
            "responses": responses,
            "approvals": approvals,
            "expect": expect,
        }
        (tmp_path / "jobs.test.yaml").write_text(json.dumps(test))
        report = json.loads(CliRunner().invoke(app, ["test", str(tmp_path), "--json"], catch_exceptions=False).stdout)
        assert (report["findings"], [each["failures"] for each in report["tests"]]) == ([], [[]])
        return report["tests"][0]["actual"]

    return run


def pauses(actual):
    times = (datetime.fromisoformat(each["url"][21:].replace("%3A", ":")) for each in actual["requests"])
    return [(later - earlier).total_seconds() for earlier, later in pairwise(times)]


def test_pauses_double_up_to_the_most_and_the_last_attempt_is_at_the_end(run):
    ask = call("ask", CLOCKED, retries={"for_seconds": 3 * DAY_S})
    failed = {"error": {"code": "connection", "message": {"$contains": "for_seconds (259,200 s)"}}}
    waited = pauses(run(ask, responses=[{"action": "ask", "error": "refused"}], expect=failed))
    assert waited[:12] == [pytest.approx(2**n, rel=0.11) for n in range(12)]
    assert (set(waited[12:-1]), sum(waited)) == ({3_600}, pytest.approx(3 * DAY_S))


@pytest.mark.parametrize(("retry_after", "expected"), [("0", [1] * 5), ("2", [2, 2]), ("60", [])])
def test_retry_after_is_heeded_but_makes_no_busy_loop(run, retry_after, expected):
    busy = {"action": "ask", "status": 429, "headers": {"Retry-After": retry_after}}
    actual = run(call("ask", CLOCKED, retries={"for_seconds": 5}), responses=[busy], expect={"status": "error"})
    assert pauses(actual) == expected


def test_each_page_of_a_loop_has_all_of_the_time_for_retries(run):
    source = {"request": {"url": "https://shop.example/1", "retries": {"for_seconds": 5}}}
    busy = {"action": "each", "status": 503, "headers": {"Retry-After": "4"}}
    first = {"action": "each", "json": [1], "headers": {"Link": "</2>; rel=next"}}
    last = {"action": "each", "json": [2]}
    run(loop("each", source=source), responses=[busy, first, busy, last], expect={"results": {"each": {"total": 2}}})
    gave_up = {"error": {"message": {"$contains": ["page 2", "for_seconds"]}}}
    assert len(run(loop("each", source=source), responses=[first, busy], expect=gave_up)["requests"]) == 3


def test_the_last_poll_is_at_the_timeout(run):
    ask = call("ask", CLOCKED, poll={"until": "responseCode == 200", "timeout": 25})
    actual = run(ask, responses=[{"action": "ask", "status": 202}], expect={"error": {"code": "timeout"}})
    assert pauses(actual) == [10, 10, 5]


def test_a_polls_timeout_also_ends_its_retries(run):
    ask = call("ask", CLOCKED, poll={"until": "true", "timeout": 60}, retries={"for_seconds": DAY_S})
    assert (
        sum(pauses(run(ask, responses=[{"action": "ask", "status": 503}], expect={"error": {"code": "timeout"}}))) < 60
    )


def test_polls_thin_out_after_a_long_time(run):
    ask = call("ask", CLOCKED, poll={"until": "responseCode == 200", "every": 1, "timeout": DAY_S}, retries=1)
    busy = {"action": "ask", "status": 503, "headers": {"Retry-After": "3000"}}
    actual = run(
        ask, responses=[busy, {"action": "ask", "status": 202}, {"action": "ask"}], expect={"status": "success"}
    )
    assert pauses(actual) == [3_000, 3]


@pytest.mark.parametrize("synchronous", [False, True])
def test_branches_a_called_job_and_the_output(run, synchronous):
    each = loop("each", call("send", "https://shop.example"), source={"template": "{{ loopHelper.add(1) }}"})
    called = {"name": "called", "actions": [{"name": "nap", "type": "delay", "seconds": 2}, each], "output": [21]}
    run(
        parallel("both", [render("a", "2")], [trigger("b", "called", wait="success")]),
        output={"n": "{{ runData.get('a').content | int * runData.get('b').output[0] }}"},
        synchronous=synchronous,
        others=[called],
        responses=[{"action": "send"}],
        expect={"output": {"n": 42}, "results": {"a": {"content": "2"}}, "batches": {"$contains": {"output": [21]}}},
    )


def test_a_caller_is_still_running_while_its_target_waits_for_a_person(run):
    called = {"name": "called", "actions": [{"name": "ask", "type": "approval"}]}
    run(trigger("b", "called", wait="success"), others=[called], expect={"actions": {"b": "running"}})


def test_labels_are_seen_whether_or_not_the_job_runs(run):
    labels, child = {"order": "{{ 1200 + 34 }}"}, {"name": "called", "actions": []}
    passed_on = [{"job": name, "labels": {"order": 1234}} for name in ("main", "called")]
    run(trigger("b", "called"), labels=labels, others=[child], expect={"labels": {"order": 1234}, "batches": passed_on})
    unmet = [{"expression": "false"}]
    assert run(labels=labels, conditions=unmet, expect={"matched": False})["labels"] == {"order": "1234"}


def test_it_can_say_who_approves(run):
    answer = {"action": "ask", "by": "ann@acme.example"}
    run({"name": "ask", "type": "approval"}, approvals=[answer], expect={"results": {"ask": {"by": answer["by"]}}})


def test_the_manuals_polling_job_passes_its_test(tmp_path):
    job, test = re.findall(r"(?ms)^```yaml\n(.*?)^```", (CHECKOUT / "docs/how-to/poll-an-api.md").read_text())
    (tmp_path / "job.yaml").write_text(job)
    (tmp_path / "job.test.yaml").write_text(test)
    report = json.loads(CliRunner().invoke(app, ["test", str(tmp_path), "--json"], catch_exceptions=False).stdout)
    assert (report["findings"], [each["failures"] for each in report["tests"]]) == ([], [[]])
