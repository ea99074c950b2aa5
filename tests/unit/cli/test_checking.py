import pytest

from hookline.model.errors import NotFoundError


def job(name, trigger="{type: job}", action="type: stop"):
    return f"kind: job\nname: {name}\ntrigger: {trigger}\nactions:\n  - name: first\n    {action}\n"


def test_each_error_of_each_file_has_its_line(check):
    slow = job("a", action="type: http_request\n    url: http://a.example\n    timeout: 5")
    _, findings = check({"a.yaml": slow, "b.yaml": f"{job('b')}---\n{job('c')}titel: C\n"}, [".", "gone.yaml"])
    assert findings == [
        "a.yaml:8 error actions.0.timeout: must be a whole number from 10 to 120, not 5",
        "b.yaml:14 error titel: unknown setting 'titel'; did you mean 'title'?",
        "gone.yaml error : cannot be read: No such file or directory",
    ]


def test_a_job_with_errors_shows_them_all_and_is_not_missed(check):
    faulty = job("b", action="type: delay\n    seconds: -1\n  - {name: first, type: stop}") + "titel: B\n"
    _, findings = check({"a.yaml": job("a", action="type: trigger_job\n    job: b"), "b.yaml": faulty})
    assert sorted(finding.split(": ")[0] for finding in findings) == [
        "b.yaml:7 error actions.0.seconds",
        "b.yaml:8 error actions.1.name",
        "b.yaml:9 error titel",
    ]


def test_site_data_may_be_set_elsewhere(check):
    signed = "{type: web, path: a, auth: {type: github, secret: hush}}"
    files = {
        "a.yaml": job("a", signed, "type: stop\n    message: \"{{ siteData.get('why') }}\""),
        "b.yaml": "kind: agent\nname: b\nprovider: openai\nmodel: m\napi_key: model-key\n",
        "templates/c.txt": "{{ siteData.get('sender') }}",
    }
    assert check(files)[1] == []


def test_names_and_web_paths_clash_across_files(check):
    _, findings = check(
        {
            "a.yaml": job("a", "{type: web, path: 'orders/{id}'}"),
            "b.yaml": job("b", "{type: web, path: '/orders/{number}', methods: [get, post]}"),
            "c.yaml": job("c", "{type: web, path: 'orders/{id}', methods: [PUT]}"),
            "d.yaml": job("a"),
        }
    )
    assert findings == [
        "b.yaml:3 error trigger.path: POST orders/{number} already belongs to job 'a' at a.yaml:1",
        "d.yaml:1 error : job 'a' is already defined at a.yaml:1",
    ]


def test_references_are_looked_up_in_all_the_files(check):
    _, findings = check(
        {
            "a.yaml": job("a", action="type: trigger_job\n    job: b"),
            "b.yaml": job("b", action="type: render_template\n    template_file: mail/hi.json"),
            "c.yaml": job("c", action="type: trigger_job\n    job: nobody"),
            "templates/mail/hi.json": "Hi\n{% if %}",
        }
    )
    assert [finding.split(": ")[0] for finding in findings] == [
        "templates/mail/hi.json:2 warning ",
        "b.yaml:7 warning actions.0.template_file",
        "c.yaml:7 warning actions.0.job",
    ]


def test_a_folder_gives_its_definitions_once_and_nothing_else(check):
    clutter = dict.fromkeys(["README.md", ".github/ci.yml", "templates/.DS_Store", "templates/a.txt~"], "x")
    files = {"jobs/a.yml": job("a"), "templates/mail/a.txt": "A"} | clutter
    items, findings = check(files, [".", "jobs/a.yml", "templates", "templates/mail/a.txt"])
    assert ([(item.kind.name, item.name) for item in items], findings) == (
        [("job", "a"), ("template", "mail/a.txt")],
        [],
    )


def test_a_folder_without_definitions_is_refused(check):
    with pytest.raises(NotFoundError, match=r"has no \.yaml"):
        check({"README.md": "x"})


def test_a_value_from_the_environment_is_a_secret(check):
    files = {"a.yaml": "kind: site_data\nname: token\nvalue_from_env: TOKEN\n"}
    (item,), findings = check(files, environment={"TOKEN": "007"})
    assert (item.name, item.accepted.body, findings) == ("token", {"value": "007", "secret": True}, [])
    assert check(files)[1] == [
        "a.yaml:3 warning value_from_env: the environment variable TOKEN is not set, or is empty"
    ]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("key: a", "exactly one of value, value_from_env"),
        ("key: a\nvalue: 1\nvalue_from_env: A", "exactly one of value, value_from_env"),
        ("key: a\nname: a\nvalue: 1", "exactly one of key, name"),
        ("key: a\nvalue: '***'\nsecret: true", "how a secret is shown"),
        ("key: a\nvalue: 1\nsecret: yes", "secret: must be a valid boolean"),
    ],
)
def test_unclear_site_data_is_refused(check, rest, cause):
    _, (finding,) = check({"a.yaml": f"kind: site_data\n{rest}"})
    assert cause in finding


def test_the_rules_between_schedules_are_checked(check):
    nightly = job("a", "{type: schedule, frequency: daily, next_job: b, notify: {when: error, to: ['ops@']}}")
    items, findings = check({"a.yaml": nightly, "b.yaml": job("b")})
    assert [finding.split(": ")[0] for finding in findings] == [
        "a.yaml:3 error trigger.next_job",
        "a.yaml:3 error trigger.notify.to.0",
        "b.yaml:3 error trigger",
    ]
    assert items[0].accepted.needs == {"b"}


@pytest.mark.parametrize("schema", ["'{}'", "5", "[]"])
def test_a_schema_is_a_mapping(check, schema):
    _, findings = check({"a.yaml": f"kind: entity\nname: a\nschema: {schema}\n"})
    assert [finding.split(": ")[0] for finding in findings] == ["a.yaml:3 error schema"]
