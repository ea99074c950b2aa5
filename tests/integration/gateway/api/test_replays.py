"""`/bulk/replay`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.actions import on_event, on_web, render
from tests.support.client import action, cloud_event, expect
from tests.support.waiting import eventually

SAY = render("a", "{% for each in event.getEvents() %}{{ each.getData().n }}{% endfor %}")


def send(tenant, *numbers, event_type="x"):
    return [tenant.dispatched(tenant.publish(event_type, {"n": n})) for n in numbers]


def replay(tenant, cursor=None, **query):
    """Every page. Returns how many events they gave to the job."""
    done, cursor = 0, cursor or tenant.read("/bulk/replay", job="j")["next"]
    while cursor:
        page = expect(tenant.post("/bulk/replay", params={"job": "j", "cursor": cursor, **query}), 200)
        done, cursor = done + page["done"], page["next"]
    return done


def replayed(tenant):
    """What those batches rendered, oldest first."""
    found = [tenant.ended(batch["id"]) for batch in reversed(tenant.items("/batches", job="j")) if batch["replayed"]]
    return [action(batch, "a")["result"]["content"] for batch in found]


def test_what_was_missed_is_given_once_oldest_first_if_it_passes_the_conditions(tenant):
    [before_the_job] = send(tenant, 1)
    tenant.save("j", SAY, trigger=on_event("x"), active=False)
    send(tenant, 2, 0, 3)
    send(tenant, 9, event_type="other")
    tenant.save("j", SAY, trigger=on_event("x"), conditions=[{"criteria": {"n": {"gt": 0}}}])
    send(tenant, 4)
    assert [tenant.read("/bulk/replay", job="j", which=which)["count"] for which in ("missed", "all")] == [3, 4]
    assert (replay(tenant, limit=2), replay(tenant), replayed(tenant)) == (3, 0, ["1", "2", "3"])
    [batch] = tenant.read(f"/events/{before_the_job['id']}")["batches"]
    assert tenant.ended(batch)["event_id"] == before_the_job["id"]


def test_a_page_that_is_sent_many_times_at_once_starts_nothing_twice(tenant):
    tenant.save("j", SAY, trigger=on_event("x"))
    send(tenant, 1, 2, 3)
    for count in (3, 6):
        cursor = tenant.read("/bulk/replay", job="j", which="all")["next"]
        with ThreadPoolExecutor() as threads:
            assert sum(threads.map(lambda each: replay(tenant, each, which="all"), [cursor] * 4)) == 3
        assert len(replayed(tenant)) == count


def test_it_keeps_to_its_time_and_to_what_was_counted(tenant):
    _, second, third, _ = send(tenant, 1, 2, 3, 4)
    tenant.save("j", SAY, trigger=on_event("x"))
    assert replay(tenant, since=second["accepted_at"], until=third["accepted_at"]) == 2
    cursor = tenant.read("/bulk/replay", job="j")["next"]
    send(tenant, 5)
    assert replay(tenant, cursor, which="all") == 4


def test_an_event_whose_batch_has_been_deleted_was_not_missed(tenant):
    send(tenant, 1)
    tenant.save("j", SAY, trigger=on_event("x"), persistence="none")
    send(tenant, 2)
    assert replay(tenant) == 1
    eventually(lambda: not tenant.items("/batches"))
    assert tenant.read("/bulk/replay", job="j")["count"] == 0


def test_many_events_go_into_the_jobs_groups(tenant):
    for event_id in expect(tenant.post("/events", json=[cloud_event("x", {"n": 1}) for _ in range(120)]), 202)[
        "event_ids"
    ]:
        tenant.dispatched(event_id)
    tenant.save("j", SAY, trigger=on_event("x"), group={"size": 40, "seconds": 3_600})
    assert tenant.read("/bulk/replay", job="j")["count"] == replay(tenant) == 120
    assert replayed(tenant) == ["1" * 40] * 3


def test_a_web_request_is_replayed_only_to_the_job_that_it_was_sent_to(tenant):
    never = [{"expression": "false"}]
    for name, n in (("other", 1), ("j", 2)):
        tenant.save(name, SAY, trigger=on_web("p"), conditions=never)
        tenant.dispatched(expect(tenant.web("p", json={"n": n}), 202)["event_id"])
        expect(tenant.delete(f"/hooks/{name}"), 204)
    tenant.save("j", SAY, trigger=on_web("p"))
    assert (replay(tenant), replayed(tenant)) == (1, ["2"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"trigger": on_event("x"), "active": False}, "inactive"),
        ({"trigger": {"type": "job"}}, "no event starts"),
        ({"trigger": {"type": "record", "entity": "e", "when": "before"}}, "before job"),
    ],
)
def test_a_job_that_can_take_no_events_says_why(tenant, settings, cause):
    tenant.save("j", **settings)
    assert cause in expect(tenant.get("/bulk/replay", params={"job": "j"}), 409)["detail"]


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ({"job": "j"}, "cursor"),
        ({"job": "j", "cursor": "999999999999999-"}, "cursor"),
        ({"cursor": "1-"}, "job"),
        ({"job": "j", "cursor": "1-", "which": "some"}, "which"),
        ({"job": "j", "cursor": "1-", "sinse": "2030-01-01"}, "sinse"),
        ({"job": "j", "cursor": "1-", "since": "2030-01-02", "until": "2030-01-01"}, "since"),
    ],
)
def test_a_wrong_parameter_is_named(tenant, query, path):
    tenant.save("j", trigger=on_event("x"))
    assert [error["path"] for error in expect(tenant.post("/bulk/replay", params=query), 422)["errors"]] == [path]
