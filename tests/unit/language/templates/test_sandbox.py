import traceback

import pytest
from jinja2.filters import FILTERS
from jinja2.tests import TESTS

from hookline.language.templates import Secret, TemplateError, inspect_expression, inspect_template, note_secret


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "siteData.get.__globals__",
        "siteData.hidden",
        "siteData.read",
        "siteData['exposed']",
        "siteData|attr('hidden')",
        "[siteData]|map(attribute='hidden')|first",
        "namespace()._Namespace__attrs",
        "cycler.__init__",
        "cycler(1).items",
        "range(1).start",
        "absent._undefined_exception",
        "lipsum",
    ],
)
async def test_python_is_out_of_reach(renderer, expression):
    assert await renderer().is_true("e", f"({expression}) is undefined")


@pytest.mark.parametrize(
    "source",
    [
        "{{ '{0.hidden}'.format(siteData) }}",
        "{{ '%r' % siteData }}",
        "{{ siteData|pprint }}",
        "{{ 'a'.encode() }}",
        "{{ '%*d' % (9, 1) }}",
        "{{ '%9d' is odd }}",
        "{% autoescape 'x' * 9 %}{% endautoescape %}",
        "{{ d.list.append(2) }}",
        "{{ d.update(a=1) }}",
        "{% set d.a = 1 %}",
        "{% set n = namespace() %}{% set n, n.a = d, 1 %}",
        "{% set d.a %}1{% endset %}",
    ],
)
async def test_refused(renderer, source):
    data = {"list": [1]}
    with pytest.raises(TemplateError):
        await renderer(d=data).text("t", source)
    assert data == {"list": [1]}


def test_all_of_jinjas_filters_and_tests_exist():
    sources = [f"x|{name}" for name in FILTERS] + [f"x is {name}" for name in TESTS if name.isidentifier()]
    assert [source for source in sources if inspect_expression(source).fault] == []


async def test_an_imported_file_keeps_nothing_between_renders(renderer):
    files = {"shared": "{% set box = namespace() %}"}
    source = "{% from 'shared' import box %}[{{ box.v }}]{% set box.v = 'mine' %}"
    assert [(await renderer(files).text("t", source)).value for _ in range(2)] == ["[]", "[]"]


async def test_an_error_does_not_spell_out_a_namespace(renderer):
    with pytest.raises(TemplateError, match=r"(a namespace is|x) not in list"):
        await renderer().text("t", "{{ [1].index(namespace(a=1)) }}")


@pytest.mark.parametrize("work", ["", "{% for n in range(5000) %}{% endfor %}"])
async def test_only_the_render_that_read_a_secret_is_secret(renderer, work):
    one = renderer()
    assert await one.text("t", work + "{{ siteData.get('token')|length }}") == ("7", True)
    note_secret()
    assert await one.text("t", work + "{{ siteData.get('other') }}") == ("", False)
    assert await one.value("v", [work, "{{ siteData.get('token') }}"]) == (["", "hunter2"], True)


@pytest.mark.parametrize(
    "use", ["{{ s|date }}", "{{ {}[s] + 1 }}", "{% include s %}", "{{ none|required(s) }}", "{{ [1]|map(s) }}"]
)
async def test_an_error_does_not_quote_what_may_derive_from_a_secret(renderer, use):
    with pytest.raises(TemplateError, match=r"t, line 2: .*read a secret") as raised:
        await renderer().text("t", "{% set s = siteData.get('token')|upper %}\n" + use)
    assert "HUNTER2" not in "".join(traceback.format_exception(raised.value))


async def test_using_a_secret_name_is_reading_a_secret(renderer):
    one = renderer({"part": "{{ item.a }}"}, item=Secret({"a": 1}), other=2)
    assert await one.text("t", "{{ other }}") == ("2", False)
    assert await one.text("t", "{% include 'part' %}") == ("1", True)
    assert await one.field("f", "{{ item }}") == ({"a": 1}, True)


async def test_any_exception_becomes_a_template_error(renderer):
    def fail():
        raise OSError("no disk")

    with pytest.raises(TemplateError, match="t, line 1: no disk"):
        await renderer(fail=fail).text("t", "{{ fail() }}")


def test_inspecting_runs_nothing():
    assert inspect_template("{{ 'x'|center(10**12) }}{{ 1 / 0 }}").fault is None
