"""A backtest gives each wait what really ended it."""

from tests.integration.gateway.api.test_dry_runs import backtest, changed, summaries
from tests.integration.gateway.api.test_event_waits import ID, order, pay, wait
from tests.support.actions import call, on_event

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
