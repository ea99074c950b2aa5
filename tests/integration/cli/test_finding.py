from tests.integration.cli.commands import job, render, write
from tests.support.waiting import eventually

LARGE = [{"criteria": {"total": {"gte": 10}}}]


def order(hookline, number, total):
    hookline("send", "order", f'{{"id": {number}, "total": {total}}}', "--wait")


def test_find_uses_the_index_and_lists_show_labels(hookline):
    hookline("apply", write(job("order", render("a"), conditions=LARGE, labels={"order": "{{ event.getData().id }}"})))
    for number, total in ((1234, 1), (1234, 50), (1235, 50)):
        order(hookline, number, total)
    found = hookline("find", "1234")
    assert (found.code, "Add --read" in found.err) == (0, True)
    assert "order did not run: conditions.0: total" in found.out
    [batch] = hookline("batches", "--label", "order:1234", "--json").json
    assert f"order got batch {batch['id']}" in found.out
    assert "order:1235" in hookline("batches").out
    assert "labels order:1234" in hookline("batch", batch["id"]).out
    assert "1 failed batch" not in hookline("retry", "--label", "order:1234", "--dry-run").out
    assert "newest 1" in hookline("find", "1234", "--limit", "1").err


def test_find_reads_the_events_if_the_index_has_nothing(hookline):
    hookline("apply", write(job("order", render("a"), conditions=LARGE)))
    order(hookline, 1234567, 1)
    found = hookline("find", "1234567")
    assert ("data.id: 1234567" in found.out, "order did not run" in found.out) == (True, True)
    assert "Read all events, back to" in found.err
    missed = hookline("find", "123456")
    assert (missed.code, "--partial" in missed.out) == (1, True)
    assert len(hookline("find", "123456", "--partial", "--json").json["events"]) == 1
    assert hookline("find", "1234567", "--until", "1d").code == 1


def test_find_tells_of_the_batch_that_an_event_woke_and_of_a_replay(hookline):
    paid = {"name": "paid", "type": "wait_for_event", "event_type": "payment", "match": {"id": 1234567}}
    hookline("apply", write(job("order", paid, conditions=LARGE)))
    order(hookline, 1234567, 1)
    hookline("apply", write(job("order", paid)))
    hookline("replay", "--job", "order", "--since", "1d", "--yes")
    [batch] = hookline("batches", "--json").json
    hookline("send", "payment", '{"id": 1234567}')
    found = eventually(lambda: "it woke" in (out := hookline("find", "1234567").out) and out)
    assert f"it woke batch {batch['id']}" in found
    assert f"a replay gave it to batch {batch['id']}" in found
    assert "No job has a trigger" not in found
