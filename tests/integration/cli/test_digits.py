"""The commands send and show a number with all its digits."""

from pathlib import Path

LONG, NEXT = "1.123456789012345678", "1.123456789012345679"
JOB = f"""
kind: job
name: rate
trigger: {{type: event, event_type: rate}}
conditions: [{{criteria: {{n: {{gt: {LONG}}}}}}}]
actions: [{{name: show, type: render_template, template: "{{{{ event.getData().n }}}}"}}]
"""


def test_from_a_job_file_and_from_send(hookline):
    Path("rate.yaml").write_text(JOB)
    assert hookline("apply", "rate.yaml").code == 0
    refused = hookline("send", "rate", f'{{"n": {LONG}}}', "--wait").out
    assert "did not run" in refused and refused.count(LONG) == 2
    [batch] = hookline("send", "rate", f'{{"n": {NEXT}}}', "--wait", "--json").json["batches"]
    assert batch["actions"][0]["result"]["content"] == NEXT
    assert f'"n": {NEXT}' in hookline("batch", batch["id"], "--log", "--json").out

    Path("rate.yaml").write_text(JOB.replace(LONG, NEXT))
    difference = hookline("apply", "rate.yaml", "--dry-run").out
    assert LONG in difference and NEXT in difference
