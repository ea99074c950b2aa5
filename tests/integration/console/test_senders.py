"""What the console shows of other systems' events, and of the topics that they come from."""

from tests.support.actions import on_event
from tests.support.waiting import eventually


def test_attributes_are_sent_and_shown_with_the_event_and_its_batch(tenant, console):
    tenant.save("main", trigger=on_event("a"))
    assert console.submit("/events", type="a", attributes="[1]").status_code == 422
    assert console.submit("/events", type="a", attributes='{"subject": "<b>invoice-7</b>"}').status_code == 204
    [event] = eventually(lambda: tenant.items("/events"))
    for path in (f"/events/{event['id']}", f"/batches/{event['batches'][0]}"):
        assert "<b>invoice-7</b>" in console.read(path)
