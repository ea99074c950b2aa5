from tests.integration.gateway.api.test_event_waits import ID, order, pay, wait
from tests.support.actions import on_event
from tests.support.client import action
from tests.support.waiting import eventually


def test_the_pages_show_waits_cancels_and_emitted_events(console, tenant):
    tell = {"name": "tell", "type": "emit_event", "event_type": "order.ready"}
    cancel_on = [{"event_type": ["undo", "fraud"], "match": {"id": ID}}]
    on_cancel = [{"name": "linger", "type": "delay", "seconds": 3_600}]
    tenant.save("main", wait(look_back=600), tell, trigger=on_event("order"), cancel_on=cancel_on, on_cancel=on_cancel)
    flow = console.read("/jobs/main")
    for part in ("payment with order.id = {{", "up to 7 d", "looks back 10 min", "undo or fraud with id", "linger"):
        assert part in flow

    paid, undone = order(tenant, 1)["id"], order(tenant, 2)["id"]
    assert "other than those in on_cancel" in console.get(f"/admin/batches/{undone}").text
    payment, undo = pay(tenant, 1), tenant.publish("undo", {"id": 2})
    emitted = action(tenant.ended(paid), "tell")["result"]["event_id"]
    page = console.get(f"/admin/batches/{paid}").text
    assert f"/events/{payment}" in page and f"/events/{emitted}" in page
    assert "Batches that it woke: 1" in console.read(f"/events/{payment}")

    eventually(lambda: tenant.read(f"/batches/{undone}")["cancelling"])
    assert "Batches that it cancelled: 1" in console.read(f"/events/{undo}")
    assert "End it now" in console.read(f"/batches/{undone}")
    assert console.submit(f"/batches/{undone}/cancel", force="yes").status_code == 204
    assert tenant.ended(undone)["status"] == "cancelled"
    assert f"/events/{undo}" in console.get(f"/admin/batches/{undone}").text
