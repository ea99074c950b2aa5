"""`If-Match` on what is not a definition: a schedule's next run, and an upstream source."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.client import expect


def as_read(client, path):
    return {"If-Match": client.get(path).headers["ETag"]}


def test_of_those_who_move_one_next_run_only_the_first_does(tenant):
    tenant.save("yearly", trigger={"type": "schedule", "cron": "0 3 1 1 *"})
    seen = as_read(tenant, path := "/hooks/yearly/schedule")

    def move(year):
        return tenant.patch(path, json={"next_run_at": f"{year}-01-01T00:00:00Z"}, headers=seen)

    with ThreadPoolExecutor() as pool:
        won, *lost = sorted(pool.map(move, range(2090, 2094)), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in (won, *lost)] == [200, 412, 412, 412]
    assert tenant.read(path)["next_run_at"] == won.json()["next_run_at"]
    assert as_read(tenant, path) == {"If-Match": won.headers["ETag"]}


def test_a_source_is_saved_and_deleted_only_as_it_was_read(operator, tenant):
    path, only_new = f"/tenants/{tenant.name}/sources/{tenant.name}", {"If-None-Match": "*"}
    expect(operator.put(path, json={"format": "debezium"}, headers={"If-Match": "*"}), 412)
    first = expect(operator.put(path, json={"format": "debezium"}, headers=only_new), 201)
    expect(operator.put(path, json={"format": "cloudevents"}, headers=only_new), 412)
    seen = as_read(operator, path)
    assert seen == {"If-Match": f'"{first["version"]}"'}

    changes = [{"format": "cloudevents"}, {"format": "debezium", "decode": True}] * 2
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda change: operator.put(path, json=change, headers=seen), changes))
    assert sorted(reply.status_code for reply in replies) == [200, 412, 412, 412]
    assert operator.read(path)["created_at"] == first["created_at"]
    expect(operator.delete(path, headers=seen), 412)
    expect(operator.delete(path, headers=as_read(operator, path)), 204)
