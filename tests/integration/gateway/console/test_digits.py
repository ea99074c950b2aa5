"""The console saves and shows a number with all its digits."""

from tests.support.actions import loop, render
from tests.support.client import expect

LONG = "1.123456789012345678"


def test_in_a_record_and_in_site_data(console, tenant):
    expect(tenant.put("/entities/rate", json={}), 201)
    console.submit("/records/rate/create", id="a", text=f'{{"n": {LONG}, "price": 19.90}}')
    assert f'"n": {LONG}, "price": 19.90' in console.read("/records/rate/record?id=a")
    console.submit("/site-data", key="rate", value=LONG, is_json="on")
    assert LONG in console.read("/site-data")


def test_in_a_batch_and_its_elements_with_their_warnings(console, tenant):
    tenant.save("main", loop("each", render("a", "{{ loopElement|float }}")))
    started = tenant.post("/hooks/main/run", content=f'{{"data": [{LONG}, "43,50"]}}')
    batch = tenant.ended(expect(started, 202)["batch"])["id"]
    for page in (console.read(f"/batches/{batch}"), console.read(f"/batches/{batch}/elements")):
        assert LONG in page and "|float gave 0.0" in page
