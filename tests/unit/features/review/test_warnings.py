import pytest

from hookline.core.catalog.search import Neighbours
from hookline.features.installed.action_types import installed_action_types
from hookline.features.review import accept_job, agent_warnings, template_warnings, warnings_for
from hookline.features.review import inspector as sources
from hookline.features.review.warnings import MOST_WARNINGS
from hookline.model.agent import Agent
from hookline.model.limits import Limits
from hookline_cli.definitions.checking import load, warnings_among
from tests.support.actions import call, loop, on_web, render, when
from tests.support.checkout import CHECKOUT

URL = "https://crm.example"
HTML, JSON = {"content-type": "text/html"}, {"Content-Type": "application/json"}
CONTENT = "{{ runData.get('r').content }}"
FILES = {
    "base.html": "{% set brand = 'B' %}<h1>{{ title }}</h1>{% block main %}{% endblock %}",
    "row.html": "{{ row.name }} {{ event.title }} {% if note %}{{ note }}{% endif %} {{ loopIndex }}",
    "macros.html": "{% macro bold(x) %}<b>{{ x }}</b>{% endmacro %}",
    "page.html": "<p>Hello</p>",
    "doc.json": '{"a": 1}',
    "frame.html": f"<div>{CONTENT}</div>",
    "broken.html": "a\n{% if %}",
    "outer.html": "{% include 'broken.html' %}{% include 'outer.html' %}",
    "typo.html": "\n{{ evnt.getData() }}",
}


def neighbours(files=FILES):
    return Neighbours({}, files, {"crm-key"}, {})


def warnings(*actions, files=FILES, **settings):
    written = {"name": "j", "trigger": {"type": "job"}, "actions": list(actions), **settings}
    return warnings_for(accept_job(written, installed_action_types(), Limits()), neighbours(files))


def mail(body=None, **settings):
    return {"name": "mail", "type": "send_email", "to": "a@example.com", "body": body, **settings}


def from_file(name, file):
    return {"name": name, "type": "render_template", "template_file": file}


@pytest.mark.parametrize(
    ("template", "code", "told"),
    [
        ("Bearer {{ siteData.get('crm-kee') }}", "unknown_reference", "site data 'crm-kee'; did you mean 'crm-key'?"),
        ("{{ siteData.get('other')|default('null stays') }}", "unknown_reference", "site data 'other'"),
        (
            "\n{{ evnt.getData() }}{{ evnt.getId() }}",
            "unknown_name",
            "line 2: there is no name 'evnt'; did you mean 'event'?",
        ),
        ("{{ evnt.getData().a|default(1) }}", "unknown_name", "'evnt'"),
        ("{% if status %}x{% endif %}", "unknown_name", "event.getData().status"),
        ("{% set total = 1 %}{{ totl }}", "unknown_name", "did you mean 'total'?"),
        ("{{ uuid4() }}", "unknown_name", "did you mean 'uuid'?"),
        ("{{ event.getDta() }}", "unknown_name", "did you mean event.getData()?"),
        ("{{ event.data.a }}", "unknown_name", "did you mean event.getData()?"),
        ("{{ event.getData.a }}", "unknown_name", "is a function"),
        ("{{ event.getData('a') }}", "unknown_name", "takes no arguments"),
        ("{{ siteData.get('crm-key', 'x') }}", "unknown_name", "takes one argument, not 2"),
        ("{{ siteData['crm-key'] }}", "unknown_name", "write siteData.get('crm-key')"),
        ("{{ event.getRecord().email }}", "unknown_name", "did you mean 'data.email'?"),
        ("{% set r = event.getRequest() %}{{ r.header.a }}", "unknown_name", "did you mean 'headers'?"),
        ("{{ batch.idd }}", "unknown_name", "did you mean 'id'?"),
        ("{{ loopElement }}", "unknown_name", "only in the actions of a loop"),
        ("{{ error.message }}", "unknown_name", "only in on_error"),
        ("{{ process.round }}", "unknown_name", "before job"),
        ("{{ setMatching(true) }}", "unknown_name", "condition"),
        ("{{ runData.get('aa') }}", "unknown_reference", "did you mean 'a'?"),
        ("{{ runData.get('a') }}", "unknown_reference", "has not run yet"),
        ("{{ now()|date('Y-m-d') }}", "date_format", "'Y-m-d' has no %"),
        ("{{ now()|date(timezone='UTC', format='YYYY') }}", "date_format", "'YYYY' has no %"),
        ("{{ now()|date('%H', 'Europe/Berln') }}", "date_format", "did you mean 'Europe/Berlin'?"),
        ("Hello {$name}", "template_syntax", "left as it is written"),
        ("{% include 'typo.html' %}", "unknown_name", "template file 'typo.html', line 2: there is no name 'evnt'"),
        ("{% extends 'base.html' %}", "unknown_name", "no name 'title'"),
        ("{% extends 'gone.html' %}{% block a %}{{ of_it }}{% endblock %}", "unknown_reference", "'gone.html'"),
    ],
)
def test_a_mistake_in_a_template(template, code, told):
    [warning] = warnings(render("a", template))
    assert (warning.code, warning.path) == (code, "actions.0.template") and told in warning.message


@pytest.mark.parametrize(
    "template",
    [
        "{% if now() %}{% set a, b = 1, 2 %}{% endif %}{{ a }}{{ b }}{% set c %}x{% endset %}{{ c }}",
        "{% for k, v in event.getData()|items if k %}{{ loop.index }}{{ v }}{% endfor %}",
        "{% for event in [] %}{{ event.title }}{% endfor %}{% with error = {} %}{{ error.code }}{% endwith %}",
        "{% macro m(x=1) %}{{ caller(x) }}{{ varargs, kwargs }}{% endmacro %}{% call(z) m(1) %}{{ z }}{% endcall %}",
        "{% set ns = namespace(n=0) %}{% set ns.n = range(2)|sum %}{{ dict(a=ns.n) }}{{ uuid() }}{{ none }}",
        "{% import 'macros.html' as m %}{% from 'macros.html' import bold as b %}{{ m.bold(1) }}{{ b(2) }}",
        "{% for row in [] %}{% set event = row %}{% include 'row.html' %}{% endfor %}",
        "{% extends 'base.html' %}{% set title = 'T' %}{% block main %}{{ super() }}{{ brand }}{% endblock %}",
        "{% extends event.getData().layout %}{% block main %}{{ of_it }}{% endblock %}",
        "{% include 'gone.html' ignore missing %}{% raw %}{{ theirs }}{% endraw %}",
        "{{ title|default('x') }}{% if n is defined %}{{ n }}{% endif %}{% if error %}{{ error.message }}{% endif %}",
        "{{ siteData.get('crm-key') }}{{ siteData.get(event.getId()) }}{{ siteData.get('a') or 1 }}",
        "{% set b = siteData.get('b') %}{% if b %}{{ b }}{% endif %}{{ siteData.get('c')|default(1, true) }}",
        "{{ event.getRecord().data.a }}{{ event.getRequest().headers['A'] }}{{ event['getId']() }}{{ batch.id }}",
        "{{ now()|date }}{{ now()|date('%Y', 'Europe/Berlin') }}{{ now()|date(event.getData().format) }}",
    ],
)
def test_a_sound_template(template):
    assert warnings(render("a", template)) == []


def test_each_name_is_known_in_its_place():
    pages = {"request": {"url": URL}, "next": "responseData.next or responseHeaders.next"}
    inner = when("c", "loopIndex", render("r", "{{ loopElement }}{{ loopRecord }}{{ runData.get('first') }}"))
    assert not warnings(
        render("first", "{{ process.round }}{{ runData.get('kept') }}"),
        render("kept", once=True),
        loop("l", inner, source=pages, collect="[loopIndex, runData.get('r')]"),
        loop("m", source={"template": "{{ loopHelper.add(runData.get('l')) }}"}),
        trigger={"type": "record", "entity": "e", "when": "before"},
        conditions=[{"template": "{{ setMatching(true) }}"}, {"expression": "siteData.get('switched-on')"}],
        on_error=[loop("n", render("told", "{{ error.action }}{{ runData.get('m') }}"))],
    )
    in_tens = {"type": "schedule", "cron": "@daily", "source": {"type": "list", "items": []}, "batch_size": 10}
    assert not warnings(render("a", "{{ loopIndex }}{{ run.id }}{{ batch.index }}"), trigger=in_tens)


@pytest.mark.parametrize(
    ("action", "code", "setting", "told"),
    [
        (call("a", "htp://crm.example"), "invalid_url", "url", "not htp"),
        (call("a", "htp://{{ batch.id }}"), "invalid_url", "url", "not htp"),
        (call("a", "crm.example/{{ batch.id }}"), "invalid_url", "url", "must start with http"),
        (call("a", "https://crm example/{{ batch.id }}"), "invalid_url", "url", "no valid host"),
        (loop("a", source={"request": {"url": "https:/crm.example"}}), "invalid_url", "source.request.url", "start"),
        (
            call("a", URL, auth={"type": "oauth2", "token_url": "/t", "client_id": "a", "client_secret": "b"}),
            "invalid_url",
            "auth.token_url",
            "start",
        ),
        (call("a", URL, method="PSOT"), "unknown_method", "method", "did you mean POST?"),
        (call("a", URL, json={"{{ evnt }}": 1}), "unknown_name", "json.{{ evnt }}", "'evnt'"),
        (mail(to="a@example.com, b@example.com"), "invalid_address", "to", "several addresses"),
        (mail(template_file="{{ evnt }}.html"), "unknown_name", "template_file", "'evnt'"),
        (mail(template_file="/broken.html"), "template_syntax", "template_file", "'broken.html', line 2"),
        (from_file("a", "outer.html"), "template_syntax", "template_file", "'broken.html', line 2"),
        (loop("a", source={"site_data": "lists"}), "unknown_reference", "source.site_data", "'lists'"),
        (loop("a", source={"action": "a"}), "unknown_reference", "source.action", "has not run yet"),
        (when("a", "status == 'open'"), "unknown_name", "branches.0.expression", "'status'"),
    ],
)
def test_a_mistake_in_a_setting(action, code, setting, told):
    [warning] = warnings(action)
    assert (warning.code, warning.path) == (code, f"actions.0.{setting}") and told in warning.message


@pytest.mark.parametrize(
    "url",
    [
        " HTTPS://crm.example\n",
        "{{ batch.id }}/a",
        "http{{ 's' }}://a",
        "https://u:{{ 1 }}@a.{{ 2 }}:{{ 3 }}/",
        "http://a:1/{{ 1 }}",
    ],
)
@pytest.mark.parametrize("method", ["patch", "PROPFIND", "{{ 'GET' }}"])
def test_a_sound_request(url, method):
    assert warnings(call("a", url, method=method)) == []


def test_an_output_cannot_read_what_each_item_of_a_batch_left():
    in_tens = {"type": "schedule", "cron": "@daily", "source": {"type": "list", "items": []}, "batch_size": 10}
    [warning] = warnings(render("r"), trigger=in_tens, output={"text": CONTENT})
    assert "stays with each item" in warning.message
    assert warnings(render("r"), trigger=in_tens | {"input_as_list": True}, output={"text": CONTENT}) == []


def test_a_result_from_inside_a_loop():
    [warning] = warnings(loop("l", render("r")), render("after", CONTENT))
    assert "stays inside the loop 'l'" in warning.message


@pytest.mark.parametrize(
    ("rendered", "placing"),
    [
        (from_file("r", "page.html"), mail(CONTENT)),
        (from_file("r", "page.html"), mail(template_file="frame.html")),
        (from_file("r", "page.html"), from_file("a", "frame.html")),
        (render("r", "Hello<br>you"), mail("{% set r = runData.get('r') %}{{ r.content|trim }}")),
        (render("r", "<b>{{ 1 }}</b>"), call("a", URL, headers=HTML, body=CONTENT)),
        (render("r", "<a/>"), {"name": "a", "type": "create_file", "filename": "{{ 1 }}.xml", "content": CONTENT}),
        (from_file("r", "doc.json"), call("a", URL, headers=JSON, body=f'{{"a": {CONTENT} }}')),
        (render("r", '{"a": {{ 1 }} }'), call("a", URL, json=CONTENT)),
    ],
)
def test_rendered_markup_that_is_escaped_again(rendered, placing):
    [warning] = warnings(rendered, placing)
    assert warning.code == "escaped_twice" and "|safe" in warning.message


@pytest.mark.parametrize(
    ("rendered", "placing"),
    [
        (from_file("r", "page.html"), mail("{{ runData.get('r').content|safe }}{{ runData.get('r').content|e }}")),
        (from_file("r", "page.html"), mail(f"{{% autoescape false %}}{CONTENT}{{% endautoescape %}}")),
        (from_file("r", "page.html"), mail(CONTENT, format="text")),
        (from_file("r", "page.html"), call("a", URL, json={"html": CONTENT})),
        (render("r", "From Ann <p@example.com>, 1 < 2"), mail(CONTENT)),
        (from_file("r", "doc.json"), call("a", URL, headers=JSON, body=f'{{"text": "{CONTENT}"}}')),
    ],
)
def test_escaping_that_is_meant(rendered, placing):
    assert warnings(rendered, placing) == []


@pytest.mark.parametrize(
    ("key", "is_quoted"),
    [
        ("github-secret", True),
        ("crm-api-key", True),
        ("whsec_abc", False),
        ("a8Zq-xY", False),
        ("hunter", False),
        ("plum-anvil-river-moth", False),
        ("qwjd-hzkt-mmxo-bvra", False),
    ],
)
def test_a_credentials_key_is_quoted_only_if_it_is_plainly_a_name(key, is_quoted):
    [signed] = warnings(trigger=on_web("a", {"type": "hmac", "secret": key}))
    [agent] = agent_warnings(Agent(name="a", provider="openai", model="m", api_key=key), neighbours())
    assert (signed.path, agent.path) == ("trigger.auth.secret", "api_key")
    assert (key in signed.message, key in agent.message) == (is_quoted, is_quoted)


def test_an_agent_needs_a_key_or_a_server_of_its_own():
    def codes(**settings):
        return [
            each.code
            for each in agent_warnings(Agent(name="a", provider="openai", model="m", **settings), neighbours())
        ]

    assert (codes(), codes(api_key="crm-key"), codes(base_url=URL)) == (["no_credentials"], [], [])


def test_a_file_alone_may_be_given_any_name():
    assert template_warnings("row.html", FILES["row.html"], neighbours()) == []
    found = template_warnings("a", "{{ event.getDta()|date('Y') }}{{ siteData.get('k') }}", neighbours())
    assert [each.code for each in found] == ["unknown_name", "unknown_reference", "date_format"]


def test_the_examples_are_quiet():
    assert list(warnings_among(load([CHECKOUT / "examples"], {}))) == []


def test_the_review_ends_with_its_budget_and_says_so(monkeypatch):
    inspected = []
    monkeypatch.setattr(
        sources, "inspect_template", lambda text, real=sources.inspect_template: inspected.append(text) or real(text)
    )
    files = {f"{n}.txt": f"{{% include '{n + 1}.txt' %}}" + "x" * 100_000 for n in range(100)}
    [warning] = warnings(from_file("a", "0.txt"), from_file("b", "50.txt"), files=files)
    assert (warning.code, warning.path, len(inspected)) == ("review_incomplete", "actions.0.template_file", 11)


def test_the_review_ends_after_many_warnings():
    *found, last = warnings(call("a", URL, json=["{{ evnt }}"] * 5_000))
    assert (len(found), last.code) == (MOST_WARNINGS, "review_incomplete")
