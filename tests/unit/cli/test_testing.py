"""`hookline test`, as a pipeline runs it."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hookline.model.errors import NotFoundError
from hookline_cli.main import app
from local_cluster import programs
from tests.support.checkout import CHECKOUT

JOB = """\
kind: job
name: order
trigger: {type: event, event_type: order}
conditions: [{criteria: {n: {gt: 0}}}]
actions:
  - {name: pause, type: delay, seconds: 60}
  - name: send
    type: http_request
    url: https://shop.example/orders
    query: {n: "{{ event.getData().n }}", at: "{{ now() }}", id: "{{ uuid() }}"}
"""
GIVEN = "name: one\nevent: {data: {n: 1}}\nresponses: [{action: send}]\n"
PASSING = GIVEN + "expect: {requests: [{query: {n: 1}}]}\n"


def hookline(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.yaml").write_text(JOB)
    Path("job.test.yaml").write_text(PASSING)


def report(*arguments):
    return json.loads(hookline("test", *arguments, "--json").stdout)


def test_a_given_event_has_attributes():
    Path("job.yaml").write_text(JOB.replace("event.getData().n", "event.getAttributes().shelf"))
    Path("job.test.yaml").write_text(PASSING.replace("{data: {n: 1}}", "{data: {n: 2}, attributes: {shelf: 1}}"))
    assert hookline("test", ".").exit_code == 0


def test_every_example_has_tests_and_they_pass():
    programs.pdf_libraries()
    found = report(CHECKOUT / "examples")
    assert (found["findings"], [test["failures"] for test in found["tests"] if test["failures"]]) == ([], [])
    assert {Path(test["file"]).parent for test in found["tests"]} == set(CHECKOUT.glob("examples/*/"))


def test_the_manuals_test_fails_as_the_manual_shows():
    test, shown = re.findall(r"(?ms)^```\w*\n(.*?)^```", (CHECKOUT / "docs/reference/testing.md").read_text())[:2]
    shutil.copytree(CHECKOUT / "examples/member-sync", "member-sync")
    Path("member-sync/job.test.yaml").write_text(test)
    result = hookline("test", "member-sync")
    assert (result.exit_code, f"$ hookline test member-sync\n{result.stdout}") == (1, shown)


@pytest.mark.parametrize("paths", [["."], ["job.yaml"], ["job.test.yaml"], ["job.yaml", "job.test.yaml", "."]])
def test_a_folder_a_job_or_a_test_may_be_named(paths):
    result = hookline("test", *paths)
    assert (result.exit_code, result.stdout) == (0, "✓ order: one\n1 test passed.\n")


def test_tests_may_have_a_folder_of_their_own_and_be_picked_by_name():
    for name in ("jobs", "tests"):
        Path(name).mkdir()
    Path("job.yaml").rename("jobs/job.yaml")
    Path("tests/all.TEST.yml").write_text(f"{PASSING}---\n{PASSING.replace('one', 'two')}")
    assert [test["name"] for test in report("jobs", "tests", "-k", "TWO")["tests"]] == ["two"]


def test_time_and_chance_are_the_same_on_every_run():
    first = report(".")
    assert first["tests"][0]["actual"]["requests"][0]["query"]["at"].startswith("2030-01-01T09:01:00")
    assert report(".") == first


@pytest.mark.parametrize(
    ("test", "told"),
    [
        (GIVEN + "expect: {requests: []}", ":4: expect.requests: expected 0, but got 1"),
        (GIVEN + "expect: {status: error}", ':4: expect.status: expected "error", but got "success"'),
        (GIVEN + "wait: 59\nexpect: {status: success}", ':5: expect.status: expected "success", but got "waiting"'),
        (GIVEN + "expect: {requests: [{query: {$exactly: {n: '1'}}}]}", ":4: expect.requests.0.query: is not as"),
        (GIVEN + "expect: {requests: {$contains: {method: PUT}}}", ":4: expect.requests: is not as expected"),
        (GIVEN + "expect: {requests: [{url: {$contain: a}}]}", "did you mean '$contains'?"),
        (GIVEN + "expect: {mails: []}", ":4: expect.mails: unknown setting 'mails'; did you mean 'mail'?"),
        (GIVEN + "expect: {actions: {sent: success}}", "unknown action 'sent'; did you mean 'send'?"),
        (GIVEN + "expect: {}", ":4: expect: is empty"),
        (GIVEN + "job: orders\nexpect: {mail: []}", ":4: job: unknown job 'orders'; did you mean 'order'?"),
        (GIVEN + "files: {/a: {file: a.pdf}}\nexpect: {mail: []}", ":4: files./a.file: cannot read a.pdf"),
        (PASSING.replace("n: 1", "n: 0"), "the job did not run: conditions.0"),
        (PASSING.replace("send", "send, status: 500"), "the test does not expect one; send failed: HTTP status 500"),
        (PASSING.replace("{action: send}", ""), "add {action: send, status: 200} to responses"),
        (PASSING.replace("event: {data: {n: 1}}", "request:"), ":2: request: job 'order' has a trigger of type event"),
        ("name: [one", "job.test.yaml:1: error"),
        ("# soon", "has no test"),
    ],
)
def test_a_failure_says_where_and_why(test, told):
    Path("job.test.yaml").write_text(test)
    result = hookline("test", ".")
    assert told in result.output
    assert result.exit_code == 1


def test_a_difference_that_cannot_be_seen_is_spelt_out():
    given = PASSING.replace("{action: send}", '{action: send, body: "Zo\\u00eb"}').partition("expect")[0]
    Path("job.test.yaml").write_text(given + 'expect: {results: {send: {responseBody: "Zoe\\u0308"}}}')
    [failure] = report(".")["tests"][0]["failures"]
    assert [line.split()[-1].strip('"') for line in failure["diff"][-2:]] == ["Zoe\\u0308", "Zo\\xeb"]


def test_every_page_is_a_request_without_the_headers_that_hookline_adds():
    pages = "{name: all, type: loop, source: {request: {url: 'https://a.example/1'}}, actions: []}"
    Path("job.yaml").write_text(f"{{kind: job, name: pages, trigger: {{type: job}}, actions: [{pages}]}}")
    answers = [{"url": "*/1", "json": [1], "headers": {"Link": "</2>; rel=next"}}, {"url": "*/2", "json": [2]}]
    expected = {"requests": [{"headers": {"$exactly": {}}}] * 2, "results": {"all": {"total": 2}}}
    Path("job.test.yaml").write_text(json.dumps({"name": "a", "run": {}, "responses": answers, "expect": expected}))
    assert report(".")["tests"][0]["failures"] == []


def test_no_test_runs_against_a_definition_with_an_error():
    Path("job.yaml").write_text(JOB.replace("seconds", "secs"))
    found = report(".")
    assert (found["tests"], [finding["line"] for finding in found["findings"]]) == ([], [6])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["test", ".", "jbos"], "no file or folder jbos"),
        (["test", ".", "-k", "two"], "no test has 'two'"),
        (["test", "other.yaml"], "there is no test in other.yaml"),
        (["check", "job.test.yaml"], "only tests in job.test.yaml"),
        (["check", "job.yaml", "tests"], "only tests in tests"),
    ],
)
def test_finding_nothing_to_do_is_no_success(arguments, cause):
    Path("other.yaml").write_text("{kind: entity, name: note}")
    Path("tests").mkdir()
    Path("tests/a.test.yaml").write_text(PASSING)
    with pytest.raises(NotFoundError, match=cause):
        hookline(*arguments)


def test_check_passes_over_tests_but_not_over_a_template_of_such_a_name(check):
    items, findings = check({"templates/a.test.yaml": "a: 1"}, paths=(".", "job.test.yaml"))
    assert ([item.name for item in items], findings) == (["order", "a.test.yaml"], [])


def test_a_test_gives_a_refusal_its_comment():
    Path("job.yaml").write_text(JOB.partition("actions:")[0] + "actions: [{name: ask, type: approval}]\n")
    refusal = "approvals: [{action: ask, approved: false, comment: No receipt}]\n"
    Path("job.test.yaml").write_text(f"name: one\nevent: {{data: {{n: 1}}}}\n{refusal}expect: {{status: success}}\n")
    assert "No receipt" in hookline("test", ".").stdout
