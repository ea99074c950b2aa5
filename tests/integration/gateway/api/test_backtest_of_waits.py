"""A backtest gives each wait what really ended it."""

from tests.integration.gateway.api.test_dry_runs import backtest, changed, summaries
from tests.integration.gateway.api.test_event_waits import ID, order, pay, wait
from tests.support.actions import call, loop, on_event
from tests.support.waiting import eventually

UNDO = [{"event_type": "undo", "match": {"id": ID}}]


def test_paid_early_timed_out_cancelled_and_waiting_orders_are_replayed(tenant, remote):
    ship = call("ship", remote.url("/ship"), method="POST", json={"amount": "{{ runData.get('paid').data.amount }}"})
    release = call("release", remote.url("/release"), method="POST", json={"order": ID})
    paid = wait(look_back=600, timeout="{{ 1 if event.getData().id == 3 else 600 }}")
    job = tenant.save("main", paid, ship, trigger=on_event("order"), cancel_on=UNDO, on_cancel=[release])
    pay(tenant, 1, amount=10)
    batches = [order(tenant, number) for number in range(1, 6)]
    pay(tenant, 2, amount=20)
    tenant.publish("undo", {"id": 4})
    assert [tenant.ended(each["id"])["status"] for each in batches[:4]] == ["success", "success", "error", "cancelled"]

    def findings(draft):
        return summaries(backtest(tenant, draft))

    assert findings(job) == {}
    assert findings(changed(job, 1, json={"amount": 0})) == {"ship: the request changes: json.amount": 2}
    assert findings(changed(job, on_cancel=[release | {"json": {"order": 0}}])) == {
        "release: the request changes: json.order": 1
    }
    unknown = "paid: the log cannot tell which event the wait would have got"
    assert findings(changed(job, 0, match={"reference": ID})) == {unknown: 5}
    assert findings(changed(job, 0, timeout=600)) == {unknown: 1}
    assert findings(changed(job, cancel_on=[])) == {
        "the log cannot tell whether this cancel_on would have cancelled the batch": 1
    }


def test_a_cancel_that_came_during_a_call_is_replayed(tenant, remote):
    release = call("release", remote.url("/release"), method="POST", json=1)
    actions = call("reserve", remote.url("/slow")), call("ship", remote.url("/ship"))
    job = tenant.save("main", *actions, trigger=on_event("order"), cancel_on=UNDO, on_cancel=[release])
    with remote.holding("/slow"):
        [batch] = tenant.dispatched(tenant.publish("order", {"id": 1}))["batches"]
        remote.wait_for("/slow")
        tenant.dispatched(tenant.publish("undo", {"id": 1}))
    assert tenant.ended(batch)["status"] == "cancelled"
    assert summaries(backtest(tenant, job)) == {}
    [finding] = summaries(backtest(tenant, changed(job, on_cancel=[release | {"json": 2}])))
    assert finding.startswith("release: the request changes")


def test_elements_get_their_events_and_their_batchs_cancel(tenant, remote):
    ship, release = (call(name, remote.url(f"/{name}"), method="POST", json=1) for name in ("ship", "release"))

    def each(ship):
        return loop("each", wait(match={"order.id": "{{ loopElement }}"}), ship, source={"body": "parts"})

    job = tenant.save("main", each(ship), trigger=on_event("order"), cancel_on=UNDO, on_cancel=[release])
    [batch] = tenant.dispatched(tenant.publish("order", {"id": 1, "parts": [7, 8]}))["batches"]

    def elements():
        return [each["status"] for each in tenant.items(f"/batches/{batch}/elements")]

    eventually(lambda: elements() == ["waiting", "waiting"])
    pay(tenant, 8)
    eventually(lambda: elements() == ["waiting", "success"])
    tenant.publish("undo", {"id": 1})
    assert tenant.ended(batch)["status"] == "cancelled"
    assert summaries(backtest(tenant, job)) == {}
    draft = changed(job, actions=[each(ship | {"json": 2})], on_cancel=[release | {"json": 2}])
    assert sorted(summary.partition(":")[0] for summary in summaries(backtest(tenant, draft))) == ["release", "ship"]
