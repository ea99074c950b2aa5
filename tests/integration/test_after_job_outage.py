import shutil

from tests.support.actions import render
from tests.support.client import Operator, expect
from tests.support.dev_server import DevServer

AFTER = {"type": "record", "entity": "page"}


def test_an_outage_in_a_synchronous_after_job_does_not_fail_the_write(tmp_path):
    store = tmp_path / "store"
    with (
        DevServer(tmp_path, {"HOOKLINE_FILES_URL": store.as_uri()}) as dev,
        Operator(dev.url, dev.operator_key) as operator,
        operator.new_tenant() as tenant,
    ):
        expect(tenant.put("/entities/page"), 201)
        save_file = {"name": "save", "type": "create_file", "filename": "a.txt", "content": "A"}
        tenant.save("after", save_file, trigger=AFTER, synchronous=True)
        shutil.rmtree(store, ignore_errors=True)
        store.touch()

        expect(tenant.post("/records/page", json={"id": "direct"}), 201)
        tenant.save("before", render("a"), trigger=AFTER | {"when": "before"})
        expect(tenant.post("/records/page", json={"id": "asked"}), 201)
        assert [record["id"] for record in tenant.items("/records/page")] == ["direct", "asked"]
