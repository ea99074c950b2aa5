from tests.support.actions import fail


def test_a_failure_s_code_is_on_the_batch_s_page_and_in_the_list(console, tenant):
    batch = tenant.run(fail("a"))
    page = console.read(f"/batches/{batch['id']}")
    assert "Error code template" in page and "Error template" in page
    assert f"{batch['error']['message']} template" in console.read("/batches")
