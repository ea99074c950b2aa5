from tests.support.actions import call, on_event, parallel, render


def test_a_batchs_page_has_its_branches_its_polls_and_its_output(console, tenant, remote):
    ask = call("ask", remote.url(), poll={"until": "responseCode == 200"}, retries={"for_seconds": 172_800})
    batch = tenant.run(parallel("both", [ask], [render("text", "from-a-branch")]), output=["the-{{ 'output' }}"])
    page = console.read(f"/batches/{batch['id']}")
    for part in ("Branch 1", "from-a-branch", "the-output", "retries for 2 d", "polls every 10 s until responseCode"):
        assert part in page
    assert "from-a-branch" not in console.read(f"/batches/{batch['id']}?at=2").partition("Input")[0]


def test_find_tells_of_the_batch_that_an_event_woke(console, tenant):
    paid = {"name": "paid", "type": "wait_for_event", "event_type": "payment", "match": {"id": 7}}
    tenant.save("main", paid, trigger=on_event("order"))
    [batch] = tenant.dispatched(tenant.publish("order"))["batches"]
    tenant.publish("payment", {"id": 7}, subject="order-7")
    tenant.ended(batch)
    page = console.read("/find?q=order-7")
    assert f"It woke batch {batch[:13]}" in page
    assert "trigger fitted" not in page
