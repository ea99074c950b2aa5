"""`pause`, `unpause`, `rerun`, `release` and `replay`."""

from tests.integration.cli.commands import job, render, write
from tests.support.waiting import eventually


def test_a_paused_job_is_mended_by_apply_and_then_runs_what_it_held(hookline):
    hookline("apply", write(job("greet", render("old"))))
    assert "hookline unpause greet" in hookline("pause", "greet").out
    batch = hookline("send", "--job", "greet", "--json").json["batch"]
    eventually(lambda: "the job is paused" in hookline("batch", batch).out)
    assert "paused" not in hookline("apply", write(job("greet", render("new"))), "--dry-run").out
    hookline("apply", "jobs.json")
    assert "version 2" in hookline("unpause", "greet").out
    assert "content: new" in hookline("batch", batch, "--wait").out
    again = hookline("rerun", batch, "--wait")
    assert again.code == 0 and f"rerun of batch {batch}" in again.out
    assert "there is no job 'nothing'" in hookline("pause", "nothing").err


def test_a_batch_that_holds_its_place_is_listed_and_released(hookline):
    hookline(
        "apply", write(job("sync", render("{{ 1 / event.getData() }}"), concurrency={"limit": 1, "on_error": "hold"}))
    )
    [failed] = hookline("send", "sync", "0", "--wait", "--json").json["batches"]
    behind = hookline("send", "--job", "sync", "1", "--json").json["batch"]
    assert [each["id"] for each in hookline("batches", "--holding", "--json").json] == [failed["id"]]
    assert f"hookline release {failed['id']}" in hookline("batch", failed["id"]).out
    assert hookline("release", failed["id"]).code == 0
    assert hookline("batch", behind, "--wait").code == 0
    assert "holds none" in hookline("release", failed["id"]).err


def test_replay_counts_and_asks_first(hookline, answer):
    hookline("send", "greet", "1", "--wait")
    hookline("apply", write(job("greet", render("x"))))
    hookline("send", "greet", "2", "--wait")
    assert hookline("replay", "--job=greet", "--all", "--dry-run").out == "Found 2 events.\n"
    answer("n\n")
    assert hookline("replay", "--job=greet", "--since=1d").code != 0
    answer("y\n")
    assert "Replayed 1 event." in hookline("replay", "--job=greet", "--since=1d").out
    assert [each["replayed"] for each in hookline("batches", "--json").json] == [True, False]
    assert hookline("replay", "--job=greet").out == "Found 0 events.\n"
