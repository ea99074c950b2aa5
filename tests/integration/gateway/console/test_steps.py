from tests.support.actions import call, parallel, render


def test_a_batchs_page_has_its_branches_its_polls_and_its_output(console, tenant, remote):
    ask = call("ask", remote.url(), poll={"until": "responseCode == 200"}, retries={"for_seconds": 172_800})
    batch = tenant.run(parallel("both", [ask], [render("text", "from-a-branch")]), output=["the-{{ 'output' }}"])
    page = console.read(f"/batches/{batch['id']}")
    for part in ("Branch 1", "from-a-branch", "the-output", "retries for 2 d", "polls every 10 s until responseCode"):
        assert part in page
    assert "from-a-branch" not in console.read(f"/batches/{batch['id']}?at=2").partition("Input")[0]
