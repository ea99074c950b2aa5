import re

import pytest

from hookline.language.criteria import (
    AllOf,
    AnyOf,
    Comparison,
    CriteriaError,
    Not,
    Operator,
    bind,
    mismatch,
    parse_criteria,
)
from hookline.language.templates import Renderer, TemplateError, note_secret
from hookline.model.limits import Limits


def secret():
    note_secret()
    return "hunter2"


async def bound(written, **names):
    return await bind(parse_criteria(written), Renderer({"secret": secret, **names}, {}, Limits()), "criteria")


def test_the_tree():
    assert parse_criteria({"a": {"gt": 1, "ends_with": 2}, "$any": [{"$not": {"b": None}}]}) == AllOf(
        (
            Comparison("a", Operator.GT, 1),
            Comparison("a", Operator.ENDS_WITH, "2"),
            AnyOf((Not(Comparison("b", Operator.EQ, None)),)),
        )
    )


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{not json", "not valid JSON"),
        ('{"n": {{ x }} }', "quote each template"),
        ('{"n": NaN}', "n: the operand is not a JSON value"),
        ('{"n": {"gt": 1}, "n": {"lt": 5}}', "n: the key is given twice"),
        ("[]", "criteria must be a mapping"),
        ({"n": {"startswith": "a"}}, "n: there is no operator 'startswith'; did you mean starts_with?"),
        ({"who": {"city": "Oslo"}}, "write who.city"),
        ({"n": {}}, "n: no operator"),
        ({"n": {"in": "a"}}, "n: in takes a list"),
        ({"n": {"exists": 1}}, "n: exists takes true or false"),
        ({"n": {"gt": None}}, "n: gt takes text or a number"),
        ({"n": {"starts_with": ["{{ a }}"]}}, "n: starts_with takes text or a number"),
        ({"n": {"contains": None}}, "n: contains takes a value"),
        ({"$ayn": []}, "did you mean $any?"),
        ({"$any": {"n": 1}}, "$any must be a list"),
        ({"$any": [1]}, "each item of $any must be a mapping"),
        ({"$not": [{"n": 1}]}, "$not must be a mapping"),
        ({"a..b": 1}, "'a..b' is not a field"),
        ({"{{ f }}": 1}, "cannot be a template"),
        pytest.param('{"$not":' * 200 + "{}" + "}" * 200, "limit", id="deep"),
        pytest.param("[" * 100_000, "limit", id="deeper"),
    ],
)
def test_refused_as_written(written, message):
    with pytest.raises(CriteriaError, match=re.escape(message)):
        parse_criteria(written)


async def test_criteria_without_templates_are_bound_already():
    criteria = parse_criteria({"a": 1, "$not": {"b": ["x"]}})
    assert await bind(criteria, Renderer({}, {}, Limits()), "criteria") is criteria


async def test_operands_are_rendered_as_values():
    written = {"$any": [{"a": {"in": "{{ x }}"}}], "$not": {"b": {"in": [None, "n{{ x[0] }}"]}}, "c": "[1]"}
    expected = {"$any": [{"a": {"in": [1]}}], "$not": {"b": {"in": [None, "n1"]}}, "c": "[1]"}
    assert await bound(written, x=[1]) == parse_criteria(expected)


async def test_data_is_neither_an_operator_nor_a_template():
    assert await bound({"a": "{{ x }}"}, x={"ne": "b"}) == Comparison("a", Operator.EQ, {"ne": "b"})
    once = await bound({"a": "{{ x }}"}, x="{{ 1 }}")
    assert await bind(once, Renderer({}, {}, Limits()), "criteria") == Comparison("a", Operator.EQ, "{{ 1 }}")


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("{{ absent }}", "missing or null"),
        ({"ne": "{{ none }}"}, "missing or null"),
        ({"in": ["a", "{{ absent }}"]}, "missing or null"),
        ({"in": "{{ ['a', absent] }}"}, "missing or null"),
        ({"in": "{{ 'a' }}"}, "in takes a list"),
        ({"gt": "{{ [1] }}"}, "gt takes text or a number"),
    ],
)
async def test_refused_as_rendered(operation, message):
    with pytest.raises(CriteriaError, match=rf"^criteria\.email: .*{message}"):
        await bound({"email": operation})


async def test_a_failing_template_names_the_field():
    with pytest.raises(TemplateError, match=r"criteria\.email, line 1"):
        await bound({"email": "{{ 1 / 0 }}"})


async def test_a_secret_operand_is_never_shown():
    assert mismatch(await bound({"key": "{{ secret() }}"}), {"key": "a"}) == "key must equal ***"
    assert mismatch(await bound({"key": {"ne": "{{ secret() }}"}}), {"key": "hunter2"}) == "key must differ from ***"
    with pytest.raises(CriteriaError, match=r"but \*\*\* is not"):
        mismatch(await bound({"at": "{{ secret() }}"}), {}, date_fields=frozenset({"at"}))
