from tests.support.client import expect
from tests.support.waiting import eventually


def test_an_entitys_page_shows_its_indexes(console, tenant):
    expect(tenant.put("/entities/person", json={"indexes": [["status", "<joined>"]]}), 201)
    assert "Indexes" in console.get("/admin/entities").text
    eventually(lambda: "Ready" in console.get("/admin/entities/edit?name=person").text)
    page = console.get("/admin/entities/edit?name=person").text
    assert "<code>status, &lt;joined&gt;</code>" in page
    assert "index_states" not in page
