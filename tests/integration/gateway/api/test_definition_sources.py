"""A definition's source: the YAML that it was saved from."""

import pytest

from tests.support.client import expect

JOB = """\
# Why it exists.
name: main  # not to be renamed
trigger: {type: job}
actions: []
"""


def save(tenant, text=JOB, path="/hooks/main", etag=None, **more):
    return tenant.put(f"{path}/source", json={"text": text, **more}, headers={"If-Match": etag} if etag else {})


def text_of(tenant, path="/hooks/main"):
    return tenant.read(f"{path}/source")["text"]


def test_each_version_keeps_its_text_and_comments_alone_make_no_version(tenant):
    assert expect(save(tenant), 201)["version"] == 1
    before = tenant.read("/hooks/main")
    commented = f"{JOB}priority: medium  # the default\n"
    assert expect(save(tenant, "\ufeff" + commented.replace("\n", "\r\n")), 200)["version"] == 1
    assert expect(tenant.put("/hooks/main", json=before), 200) == before
    assert expect(save(tenant, f"{JOB}title: Two\n"), 200)["version"] == 2
    assert [text_of(tenant, f"/hooks/main/versions/{each}") for each in (1, 2)] == [commented, f"{JOB}title: Two\n"]
    expect(tenant.get("/hooks/main/versions/3/source"), 404)


def test_the_etag_covers_comments_and_tests(tenant):
    save(tenant)
    for change in ({"text": f"{JOB}# More.\n"}, {"text": f"{JOB}# More.\n", "tests": "name: mine"}):
        etag = tenant.get("/hooks/main/source").headers["etag"]
        expect(save(tenant, etag=etag, **change), 200)
        expect(save(tenant, f"{JOB}title: Late\n", etag=etag), 412)


def test_a_save_as_json_keeps_the_text_only_if_it_just_switches_the_job(tenant):
    save(tenant, tests="name: mine")
    tenant.save("main", active=False)
    assert text_of(tenant) == JOB.replace("trigger", "active: false\ntrigger")
    tenant.save("main")
    assert text_of(tenant) == JOB
    tenant.save("main", title="New", active=False)
    source = tenant.read("/hooks/main/source")
    assert (source["as_written"], source["tests"]) == (False, "name: mine")
    assert "title: New" in source["text"] and "#" not in source["text"]
    tenant.delete("/hooks/main")
    tenant.save("main")
    assert tenant.read("/hooks/main/source")["tests"] == ""


def test_a_secret_in_a_comment_or_a_test_is_neither_stored_nor_shown(tenant):
    tenant.set("token", "hunter22", secret=True)
    tenant.set("word", "trigger", secret=True)  # the settings hold it anyway
    save(tenant, f"{JOB}# hunter22, later22\nx-note: try hunter22\n", tests="# hunter22")
    tenant.delete("/site-data/token")
    tenant.set("other", "later22", secret=True)
    source = tenant.read("/hooks/main/source")
    assert (source["text"], source["tests"]) == (f"{JOB}# ***, ***\nx-note: try ***\n", "# ***")


def test_a_text_that_masking_would_break_is_not_kept(tenant):
    tenant.set("token", "hunter22", secret=True)
    save(tenant, f"{JOB}x-token: hunter22\n")
    tenant.delete("/site-data/token")
    assert "hunter22" not in text_of(tenant) and "name: main" in text_of(tenant)


def test_an_entity_has_a_source_too(tenant):
    for text in ("# People.\nname: person\n", "# People.\nname: person\nunique: [email]\n"):
        assert save(tenant, text, "/entities/person").is_success
        assert text_of(tenant, "/entities/person") == text
    tenant.put("/entities/person", json={})
    assert "#" not in text_of(tenant, "/entities/person")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must hold one job"),
        (f"{JOB}---\nkind: site_data\nkey: a\nvalue: b\n", "must hold one job"),
        ("name: [", "line 1"),
        ("words", "mapping"),
        (JOB.replace("main", "other"), "the URL names"),
    ],
)
def test_a_text_that_is_not_that_one_job_is_refused(tenant, text, words):
    assert words in expect(save(tenant, text), 422)["detail"]
    assert tenant.items("/hooks") == []
