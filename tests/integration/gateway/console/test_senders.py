"""What the console shows of other systems' events, and of the topics that they come from."""

from tests.integration.gateway.console.visitor import Visitor
from tests.support.actions import on_event
from tests.support.waiting import eventually


def test_attributes_are_sent_and_shown_with_the_event_and_its_batch(tenant, console):
    tenant.save("main", trigger=on_event("a"))
    assert console.submit("/events", type="a", attributes="[1]").status_code == 422
    assert console.submit("/events", type="a", attributes='{"subject": "<b>invoice-7</b>"}').status_code == 204
    [event] = eventually(lambda: tenant.items("/events"))
    for path in (f"/events/{event['id']}", f"/batches/{event['batches'][0]}"):
        assert "<b>invoice-7</b>" in console.read(path)


def test_the_operator_saves_and_removes_a_source(operator, tenant):
    page = f"/tenants/{tenant.name}"
    with Visitor(operator.url, operator.key) as console:
        assert console.submit(f"{page}/sources", topic="../keys", format="decoded").status_code == 422
        console.submit(f"{page}/sources", topic="shop.person", format="debezium")
        assert "set decode to true" in console.read(page)
        over = operator.read(f"{page}/sources/shop.person")["version"]
        console.submit(f"{page}/sources", topic="shop.person", format="decoded", over=over)
        assert operator.read(f"{page}/sources/shop.person")["decode"]
        assert "set decode to true" not in console.read(page)
        console.submit(f"{page}/sources/delete", topic="shop.person")
    assert operator.items(f"{page}/sources") == []
