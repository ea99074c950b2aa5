"""What an event's page says of the event, and of the batches that it started."""

from playwright.sync_api import expect

from tests.support.actions import fail, on_event, on_web, render
from tests.support.waiting import eventually


def card(person, title):
    return person.page.locator("section.card", has=person.page.get_by_role("heading", name=title, exact=True))


def why(person, job):
    return person.page.get_by_role("row").filter(has=person.link(job)).get_by_role("cell").last


def test_an_event_gives_each_batchs_own_reason(sign_in, tenant):
    on_tick = on_event("tick")
    tenant.save("calm", render("a"), trigger=on_tick, debounce={"seconds": 999})
    tenant.save("raises", trigger=on_tick, conditions=[{"expression": "nothing | required"}])
    tenant.save("plain", render("a"), trigger=on_tick)
    first = tenant.dispatched(tenant.publish("tick"))
    tenant.dispatched(tenant.publish("tick"))
    ended = {batch["job"]: batch for batch in tenant.batches_of(first["id"])}
    person = sign_in(tenant.key, "/events")
    person.follow(person.link("tick").last)
    expect(why(person, "calm")).to_contain_text(ended["calm"]["reason"], ignore_case=True)
    expect(why(person, "raises")).to_contain_text(ended["raises"]["error"]["message"])
    expect(why(person, "plain")).to_have_text("It ran, as its trigger and its conditions fit")

    person.follow("Events")
    person.follow(person.link("tick").first)
    expect(why(person, "calm")).to_contain_text("debounce")


def test_an_event_and_its_batch_show_the_request_the_record_and_the_senders_attributes(sign_in, tenant):
    tenant.put("/entities/person", json={}).raise_for_status()
    tenant.save("by-web", trigger=on_web("orders/{number}"))
    tenant.save("by-record", trigger={"type": "record", "entity": "person", "events": ["created"]})
    tenant.save("by-event", trigger=on_event("tick"))
    tenant.web("orders/41?colour=red").raise_for_status()
    tenant.post("/records/person", json={"id": "p-7", "data": {}}).raise_for_status()
    tenant.publish("tick", subject="the-subject")
    shown = {
        "by-web": ("Request", [f"POST /web/{tenant.name}/orders/41", '"colour": "red"']),
        "by-record": ("Record", ["person", "p-7"]),
        "by-event": ("Attributes", ['"subject": "the-subject"']),
    }
    person = sign_in(tenant.key)
    for job, (title, texts) in shown.items():
        [batch] = eventually(lambda job=job: tenant.items("/batches", job=job))
        person.visit(f"/events/{batch['event_id']}")
        for text in texts:
            expect(card(person, title)).to_contain_text(text)
        person.follow(job)
        assert batch["id"] in person.page.url
        for text in texts:
            expect(card(person, title)).to_contain_text(text)


def test_failure_events_that_started_nothing_are_listed_only_when_asked_for(sign_in, tenant):
    tenant.save("alarm", trigger=on_event("hookline.batch.failed"), conditions=[{"criteria": {"job": "watched"}}])
    for job in ("watched", "main", "main"):
        tenant.save(job, fail("a"))
        tenant.start(job)
    eventually(lambda: len(tenant.items("/events")) == 3)
    person = sign_in(tenant.key, "/events")
    failures = person.link("hookline.batch.failed")
    expect(failures).to_have_count(1)
    person.follow("Show failure events that started nothing")
    expect(failures).to_have_count(3)
    person.follow("Hide failure events that started nothing")
    person.write("Type contains", "failed")
    person.submit("Filter")
    expect(failures).to_have_count(3)
