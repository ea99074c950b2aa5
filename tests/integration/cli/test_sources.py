"""`apply` sends each definition's own lines, so that the console's editor shows them."""

from pathlib import Path

import pytest

JOB = "kind: job\nname: main  # ours\ntrigger: {type: job}\n\nactions: []\n"
SECRET = "kind: site_data\nkey: token\nvalue: hunter22\nsecret: true\n"
ANCHORS = "x-trigger: &manual {type: job}\n"
ALIASED = JOB.replace("{type: job}", "*manual")


def item(text):
    return "- " + text.replace("\n", "\n  ").replace("\n  \n", "\n\n").removesuffix("  ")


@pytest.mark.parametrize(
    ("file", "kept"),
    [
        (f"# Why.\n{JOB}# The end.\n", f"# Why.\n{JOB}# The end.\n"),
        (f"# Heading.\n---\n{JOB}", f"# Heading.\n---\n{JOB}"),
        (f"{SECRET}---\n# Why.\n{JOB}---\n# Next.\n{SECRET.replace('token', 'other')}", f"# Why.\n{JOB}"),
        (f"# Why.\n{item(JOB)}# The old one was abc.\n{item(SECRET)}", f"# Why.\n{JOB}"),
        (f"{ANCHORS}---\n{SECRET}---\n{ALIASED}", f"{ANCHORS}---\n{ALIASED}"),
        ("\ufeff" + JOB.replace("\n", "\r\n"), JOB),
    ],
)
def test_a_jobs_lines_are_kept_and_no_other_documents(hookline, api, file, kept):
    Path("all.yaml").write_bytes(file.encode())
    assert hookline("apply", ".").code == 0
    assert api.read("/hooks/main/source")["text"] == kept


def test_a_job_that_needs_a_secrets_anchor_is_saved_without_its_text(hookline, api):
    Path("all.yaml").write_text(f"{SECRET}{ANCHORS}---\n{ALIASED}")
    assert hookline("apply", ".").code == 0
    assert api.read("/hooks/main/source")["as_written"] is False


def test_a_changed_comment_is_applied_without_a_new_version(hookline, api):
    for text in (JOB, f"# Why.\n{JOB}"):
        Path("job.yaml").write_text(text)
        outcome = hookline("apply", ".", "--json")
    assert [(each["change"], each["version"]) for each in outcome.json["saved"]] == [("unchanged", 1)]
    assert api.read("/hooks/main/source")["text"] == text


def test_a_warning_in_a_block_has_its_own_line(hookline):
    action = "\n  - name: a\n    type: render_template\n    template: |\n      Hello\n\n      {{ 1 + }}\n"
    Path("job.yaml").write_text(JOB.replace(" []\n", action))
    assert [each["line"] for each in hookline("check", ".", "--json").json["findings"]] == [11]
