"""`apply`, `check` and `schema`."""

import re
from pathlib import Path

import httpx2

from tests.integration.cli.commands import job, render, write
from tests.support.checkout import CHECKOUT


def web_job(name, path):
    return job(name, render("x"), trigger={"type": "web", "path": path})


def changes(outcome):
    return [(saved["name"], saved["change"]) for saved in outcome.json["saved"]]


def everything(api):
    return [api.items(f"/{route}") for route in ("hooks", "entities", "operations", "agents", "site-data", "templates")]


def test_apply_saves_in_order_and_says_what_changed(hookline):
    Path("templates").mkdir()
    Path("templates/a #1?.txt").write_text("{% include 'z.txt' %}")
    Path("templates/z.txt").write_text("Grüße")
    caller = job("caller", {"type": "trigger_job", "job": "callee"})
    rate = {"kind": "site_data", "key": "rate", "value": 1}
    write(caller, job("callee", {"type": "render_template", "template_file": "a #1?.txt"}), rate)
    order = ["rate", "z.txt", "a #1?.txt", "callee", "caller"]

    first = hookline("apply", ".", "--json")
    assert (first.code, changes(first), first.json["findings"]) == (0, [(name, "created") for name in order], [])
    assert changes(hookline("apply", ".", "--json")) == [(name, "unchanged") for name in order]
    assert "content: Grüße" in hookline("send", "callee", "--wait").out
    write(caller | {"title": "New"}, rate | {"value": 2})
    assert hookline("apply", ".").out.endswith("caller     v2\n2 updated, 2 unchanged.\n")


def test_check_and_the_server_give_the_same_warnings(hookline):
    ping = job("ping", {"type": "trigger_job", "job": "pong"}, render("{% if %}"))
    file = write(ping, job("pong", {"type": "trigger_job", "job": "ping"}, {"type": "http_response"}))
    checked = hookline("check", file, "--json")
    findings = checked.json["findings"]
    assert [finding["code"] for finding in findings] == ["recursion", "template_syntax", "recursion", "reply_unused"]
    assert hookline("apply", file, "--json").json["findings"] == findings
    assert (checked.code, hookline("check", file, "--strict").code) == (0, 1)


def test_one_error_keeps_everything_from_being_saved(hookline):
    hookline("apply", write(web_job("holder", "taken")))
    secret = {"kind": "site_data", "key": "token", "value_from_env": "NO_SUCH_VARIABLE"}
    for bad, cause in [
        (job("bad", {"type": "stpo"}), "did you mean 'stop'"),
        (secret, "NO_SUCH_VARIABLE is not set"),
        (web_job("late", "taken"), "already belongs to job 'holder' on the server"),
    ]:
        refused = hookline("apply", write(job("good", render("x")), bad))
        assert refused.code == 1 and cause in refused.out and "Nothing was saved" in refused.out
    assert hookline("send", "--job", "good") == (1, "", "hookline: there is no job 'good'\n")


def test_a_web_path_can_move_to_another_job(hookline):
    hookline("apply", write(web_job("old", "orders")))
    moved = hookline("apply", write(web_job("new", "orders"), web_job("old", "legacy")), "--json")
    assert changes(moved) == [("old", "updated"), ("new", "created")]


def test_a_secret_from_the_environment_is_used_and_never_shown(hookline, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    secret = {"kind": "site_data", "key": "token", "value_from_env": "TOKEN"}
    test = {"expression": "siteData.get('token') | length == 11"}
    applied = hookline("apply", write(secret, job("a", render("{{ siteData.get('token') }}"), conditions=[test])))
    sent = hookline("send", "a", "--wait")
    assert "***" in sent.out and "open-sesame" not in applied.out + sent.out


def test_the_examples_show_no_difference_once_applied(hookline, api, monkeypatch):
    examples = CHECKOUT / "examples"
    for file in examples.glob("*/*.yaml"):
        for variable in re.findall(r"value_from_env: (\w+)", file.read_text()):
            monkeypatch.setenv(variable, "a-secret")
    preview = hookline("apply", str(examples), "--dry-run", "--json")
    assert not any(everything(api))
    applied = hookline("apply", str(examples), "--json")
    assert (changes(preview), preview.json["findings"]) == (changes(applied), applied.json["findings"])
    again = hookline("apply", str(examples), "--dry-run", "--prune", "--json")
    assert {change for _, change in changes(again)} == {"unchanged"} and again.json["removed"] == []


def test_a_dry_run_shows_what_differs_but_no_default_and_no_secret(hookline, api):
    def site_data(key, value, secret):
        return {"kind": "site_data", "key": key, "value": value, "secret": secret}

    push = {"type": "http_request", "url": "https://a.example", "method": "POST", "body": "one\ntwo\nthree\n"}
    entity = {"kind": "entity", "name": "person"}
    Path("templates").mkdir()
    Path("templates/a.txt").write_text("Hello\n")
    before = [
        site_data("rotated", "sesame-1", True),
        site_data("same", "sesame", True),
        site_data("hidden", "sesame", False),
    ]
    write(job("a", push), job("b", render("x")), entity, *before)
    hookline("apply", ".")
    stored = everything(api)
    Path("templates/a.txt").write_text("Goodbye\n")
    after = [
        site_data("rotated", "sesame-2", True),
        site_data("same", "sesame", True),
        site_data("hidden", "sesame", True),
    ]
    changed = push | {"body": "one\n2\nthree\n", "timeout": 60}
    write(job("a", changed), job("b", render("x"), priority="medium"), entity | {"unique": []}, *after)
    preview = hookline("apply", ".", "--dry-run")
    assert everything(api) == stored and "sesame" not in preview.out
    assert [" ".join(line.split()) for line in preview.out.splitlines()] == [
        *("updated site_data rotated", "- value: ***", "+ value: ***"),
        "unchanged site_data same",
        *("updated site_data hidden", "value: ***", "- secret: false", "+ secret: true"),
        "unchanged entity person v1",
        *("updated template a.txt v1", "- Hello", "+ Goodbye", ""),
        *("updated job a v1", "@ step-0", "body: |", "one", "- two", "+ 2", "three", "method: POST"),
        "unchanged job b v1",
        "4 updated, 3 unchanged. This was a dry run: nothing was changed.",
    ]
    assert changes(hookline("apply", ".", "--dry-run", "--json")) == changes(hookline("apply", ".", "--json"))


def test_prune_removes_only_what_is_safe_to_remove(hookline, api, answer):
    def of_kind(kind, *names, **settings):
        return [{"kind": kind, "name": name, **settings} for name in names]

    main = job("main", {"type": "trigger_job", "job": "helper"})
    held = [main, *of_kind("entity", "held"), *of_kind("site_data", "held", value=1)]
    others = [*of_kind("entity", "empty", "filled"), *of_kind("site_data", "read", "unread", value=1)]
    others += [*of_kind("site_data", "token", value=1, secret=True), *of_kind("operation", "publish")]
    hookline("apply", write(*held, *others, job("helper", render("{{ siteData.get('read') }}")), web_job("old", "in")))
    api.post("/records/filled", json={"data": {}, "published": False}).raise_for_status()
    stored, file = everything(api), write(*held, web_job("renamed", "in"))

    preview = hookline("apply", file, "--prune", "--dry-run", "--json").json
    assert [each["name"] for each in preview["removed"]] == ["old", "empty", "unread"]
    assert {each["name"]: each["reason"] for each in preview["kept"]} == {
        "helper": "job 'main' refers to it",
        "publish": "the files hold no operation",
        "filled": "it holds records",
        "read": "job 'helper' refers to it",
        "token": "it is a secret",
    }
    answer("n\n")
    refused = hookline("apply", file, "--prune")
    assert refused.code == 1 and refused.err.startswith("job old\nentity empty\nsite_data unread\nRemove 3")
    Path("nothing").mkdir()
    for paths in [(file, "mistyped"), (file, "nothing"), ("",)]:
        assert hookline("apply", *paths, "--prune", "--yes").code in (1, 2)
    assert everything(api) == stored

    assert hookline("apply", file, "--prune", "--yes").out.endswith(" 3 removed, 5 kept.\n")
    names = {each.get("name") or each["key"] for kind in everything(api) for each in kind}
    assert names == {"main", "renamed", "held", *(each["name"] for each in preview["kept"])}


def test_the_server_gives_the_same_schema_without_a_key(hookline, server_url):
    assert hookline("schema").json == httpx2.get(f"{server_url}/api/v1/schema").json()


def test_a_query_without_an_index_is_warned_of_and_apply_shows_the_index(hookline):
    entity = {"kind": "entity", "name": "person"}
    finder = job("finder", {"type": "retrieve_records", "entity": "person", "criteria": {"member": 7}})
    assert "add [member] to the entity's indexes" in "".join(hookline("check", write(entity, finder))[1:])
    assert hookline("check", write(entity | {"indexes": [["member"]]}, finder), "--strict").code == 0
    assert re.search(r"v1, index \[member\] (building|ready)", hookline("apply", ".").out)
    assert changes(hookline("apply", ".", "--dry-run", "--json")) == [("person", "unchanged"), ("finder", "unchanged")]
