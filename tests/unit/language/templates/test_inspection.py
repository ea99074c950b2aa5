import random

import pytest

from hookline.language.templates import inspect_expression, inspect_template
from hookline.language.templates.usage import Call


def test_literal_references_are_found():
    found = inspect_template(
        "{% extends 'base.html' %}{% import '/m.html' as m %}{% include name %}{% include 'o' ignore missing %}"
        "{% block a %}{% include 'p.html' %}{{ runData.get('find').record }}{{ runData.get(name) }}{% endblock %}"
    )
    assert found.fault is None
    assert (found.usage.files, found.usage.optional_files) == ({"base.html", "m.html", "p.html"}, {"o"})
    [access] = inspect_expression("runData.get('a').n > 1").usage.accesses
    assert (access.name, access.steps) == ("runData", ("get", Call(("a",)), "n"))


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("a\n{% if %}", "line 2: "),
        ("{% if x %}\n{{ x|uper }}{% endif %}", "line 2: there is no filter named 'uper'; did you mean 'upper'?"),
        ("{{ x is evn }}", "no test named 'evn'"),
        ("a\nHello {$name}", "line 2: this looks like Smarty"),
        ("{if $a}{{ b }}{/if}", "Smarty"),
        pytest.param("{{ " + "[" * 9999, "nesting", id="deep"),
        pytest.param("{{ " + "9" * 9999 + " }}", "cannot be compiled", id="long number"),
    ],
)
def test_faults(source, fault):
    assert fault in inspect_template(source).fault


@pytest.mark.parametrize(
    "source",
    ["", "costs $5", '{"$any": []}', "`${x}`", "a { color: red }", "{{ x }}", "{% raw %}f(){$el.hide()}{% endraw %}"],
)
def test_no_fault(source):
    assert inspect_template(source).fault is None


def test_any_source_compiles_or_has_a_fault():
    chance = random.Random(3)
    words = "{{ }} {% %} {# #} x 1 ' ( ) [ ] : , . | * = if for in set macro call block endfor endset \0 \ud800 \r\n ²"
    faults = set()
    for _ in range(2000):
        source = " ".join(chance.choices(words.split(" "), k=chance.randrange(1, 7)))
        for found in (inspect_template(source), inspect_template(f"{{{{ {source} }}}}"), inspect_expression(source)):
            faults.add(type(found.fault))
    assert faults == {str, type(None)}
