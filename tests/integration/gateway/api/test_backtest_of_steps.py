"""What a backtest makes of polls, long retries and labels."""

from tests.integration.gateway.api.test_dry_runs import backtest, changed, publish_all, summaries
from tests.support.actions import call, on_event
from tests.support.recorder import Answer


def test_polls_and_retries_end_as_they_did_unless_the_draft_would_end_them_otherwise(tenant, remote):
    remote.on("/soon", Answer(202), Answer())
    remote.on("/never", Answer(202))
    remote.on("/down", Answer(503, headers={"Retry-After": "600"}))
    poll = {"until": "responseCode == 200", "every": 1, "timeout": 2}
    ask = call("ask", remote.url("/") + "{{ event.getData() }}", poll=poll, retries={"for_seconds": 60})
    job = tenant.save("main", ask, trigger=on_event("order"))
    batches = publish_all(tenant, "order", ["soon", "never", "down"])
    assert [each["status"] for each in batches] == ["success", "error", "error"]

    assert summaries(backtest(tenant, job)) == {}
    assert summaries(backtest(tenant, changed(job, 0, poll=poll | {"every": 2}))) == {}
    unknown = "ask: the log has too few of the responses to tell when these polls would end"
    for other in (poll | {"until": "responseCode < 300"}, None):
        assert summaries(backtest(tenant, changed(job, 0, poll=other))) == {unknown: 2}


def test_a_change_of_labels_is_a_difference_even_where_the_job_does_not_run(tenant):
    labels = {"shop": "1", "order": "{{ event.getData() }}"}
    job = tenant.save("main", trigger=on_event("order"), conditions=[{"expression": "event.getData()"}], labels=labels)
    publish_all(tenant, "order", [0, 7])
    assert summaries(backtest(tenant, job)) == {}
    mistyped = changed(job, labels=labels | {"order": "{{ event.getData().id }}"})
    assert summaries(backtest(tenant, mistyped)) == {"the labels change: order": 2}
