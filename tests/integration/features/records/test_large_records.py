from hookline.features.records.store.rows import MOST_SHARED_BYTES
from hookline.model.records import Entity
from hookline.model.values import dump_json, load_json
from tests.integration.features.records.shelf import record


async def test_a_large_record_stays_out_of_the_read_that_tenants_share(shelf):
    prices = load_json(f"[{','.join(['19.90'] * MOST_SHARED_BYTES)}]")
    large, small = record("large", {"prices": prices}), record("small", {"a": 1})
    await shelf.create(Entity(name="person"), large, small)
    shared = await shelf.records._fetch([(shelf.tenant, "person", each.id) for each in (large, small)])
    assert {address[2]: row[-1] for address, row in shared.items()} == {"large": None, "small": '{"a":1}'}
    assert dump_json((await shelf.get("large")).as_json()) == dump_json(large.as_json())
    assert await shelf.get("small") == small
