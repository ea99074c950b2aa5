"""A loop shows its counts while it runs, and after it is cancelled."""

from playwright.sync_api import expect

from tests.support.actions import fail, loop, when

WAIT = {"name": "wait", "type": "delay", "seconds": 999}
AS_TOLD = [
    when("fails", "loopElement == 'fail'", fail("broken")),
    when("waits", "loopElement == 'wait'", WAIT),
]


def test_a_running_loop_and_a_cancelled_one_show_their_counts(sign_in, tenant):
    tenant.save("main", loop("each", *AS_TOLD, wait="done"))
    batch = tenant.start("main", ["pass", "pass", "fail", "wait", "wait"])
    person = sign_in(tenant.key, f"/batches/{batch}")
    counts = person.page.locator("#action-each-summary small")
    expect(counts).to_have_text("loop · 5 elements · 2 succeeded · 1 failed · 2 to go")
    person.click("Cancel the batch")
    person.submit(person.button("Cancel the batch", person.dialog))
    expect(counts).to_have_text("loop · 5 elements · 2 succeeded · 1 failed · 2 cancelled")


def test_a_loop_within_an_element_shows_its_own_counts(sign_in, tenant):
    inner = loop(
        "inner", *AS_TOLD, source={"template": "{% for each in loopElement %}{{ loopHelper.add(each) }}{% endfor %}"}
    )
    tenant.save("main", loop("outer", inner))
    batch = tenant.start("main", [["pass", "wait"], ["wait", "wait", "wait"]])
    person = sign_in(tenant.key, f"/batches/{batch}/elements?action=outer")
    expect(person.page.locator(".timeline summary small")).to_have_text(
        ["loop · 2 elements · 1 succeeded · 1 to go", "loop · 3 elements · 3 to go"]
    )
