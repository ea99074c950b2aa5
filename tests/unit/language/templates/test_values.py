import json

import pytest

from hookline.language.templates import Headers, NotJsonError, TemplateError, is_record
from hookline.model.limits import Limits

DATA = {"zip": "007", "n": 5, "list": [1], "json": '{"a": 1}', "quote": '", "admin": "'}
RECORD = dict.fromkeys(("id", "entity", "data", "published", "version", "created_at", "updated_at"))


class Marked(str):
    pass


def exact(value):
    if type(value) is dict:
        return all(type(key) is str and exact(item) for key, item in value.items())
    if type(value) is list:
        return all(map(exact, value))
    return type(value) in (str, int, float, bool, type(None))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            {"a": "{{ d.zip }}", "b": ["{{ d.n }}", "n={{ d.n }}", "{{ d.n }} "], "c": 1.5, "d": "{{ d.absent }}"},
            {"a": "007", "b": [5, "n=5", "5 "], "c": 1.5, "d": None},
        ),
        (
            ["{{ d.list|json_encode }}", "{{ d.json|safe }}", "{{ '<'|e }}", "{{ d.n > 1 }}"],
            ["[1]", '{"a": 1}', "&lt;", True],
        ),
        (
            ["{{ (1, range(2), d.list|map('string'), {1: d.absent}, h) }}"],
            [[1, [0, 1], ["1"], {"1": None}, {"a": "b"}]],
        ),
        ({"k{{ d.n }}": Marked("x"), Marked("m"): Marked("{{ d.n }}")}, {"k5": "x", "m": 5}),
        ('{"a": "{{ d.quote }}", "b": {{ d.list|json_encode }}}', {"a": '", "admin": "', "b": [1]}),
        ('{"a": {"b": 12345678901234567890123}}', {"a": {"b": 12345678901234567890123}}),
        ("{{ d }}", DATA),
        ("{{ d }}\n", DATA),
        ("{{ d.json }}", '{"a": 1}'),
        ("{{ d.json|safe }}", {"a": 1}),
        ("{{ d|json_encode }}", DATA),
        ("{{ d.absent }}", None),
        ("[{% for n in range(2) %}{{ n }}{{ ',' if not loop.last }}{% endfor %}]", [0, 1]),
        (None, None),
    ],
)
async def test_a_value_setting_gives_plain_json(renderer, written, expected):
    value, _ = await renderer(d=DATA, h=Headers(a="b")).value("data", written)
    assert json.dumps(value) == json.dumps(expected) and exact(value)


async def test_a_field_is_never_json_text(renderer):
    values = [(await renderer(d=DATA).field("f", each)).value for each in ("[1]", "{{ d.n }}{{ d.n }}", "{{ d.list }}")]
    assert values == ["[1]", "55", [1]]


async def test_the_result_shares_nothing_with_the_data(renderer):
    value, _ = await renderer(d=DATA).value("data", "{{ d }}")
    assert value["list"] is not DATA["list"]


@pytest.mark.parametrize("written", ["", "hello", "{a: {{ 1 }} }", "[NaN]", "[1e999]", "{{ 'x'|safe }}"])
async def test_one_string_must_render_json(renderer, written):
    with pytest.raises(NotJsonError, match=r"^data: .*not valid JSON"):
        await renderer().value("data", written)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"a": [1, "\n{{ 1 / 0 }}"]}, r"data\.a\.1, line 2"),
        ({"a": "{{ 'nan'|float }}"}, r"data\.a: NaN"),
        ({"a": "{{ siteData }}"}, "not a value"),
        ({"role": 1, "{{ 'role' }}": 2}, "two keys"),
        ('{"a": {{ 1 / 0 }} }', "division"),
        ([["{{ [[1]] }}"]], "HOOKLINE_MAX_NESTING"),
        ("[[[[1]]]]", "HOOKLINE_MAX_NESTING"),
        pytest.param("[" * 100_000, "HOOKLINE_MAX_NESTING", id="deep"),
    ],
)
async def test_other_failures_are_not_about_json_text(renderer, written, message):
    with pytest.raises(TemplateError, match=message) as raised:
        await renderer(limits=Limits(max_nesting=3)).value("data", written)
    assert not isinstance(raised.value, NotJsonError)


async def test_expressions(renderer):
    assert await renderer(n=2).is_true("e", "n > 1 and\n absent is undefined\n")
    assert not await renderer().is_true("e", "absent.deeper")
    assert (await renderer().expression("e", "{'a': {'b': '}}'}}")).value == {"a": {"b": "}}"}}


@pytest.mark.parametrize(
    ("source", "message"), [("{{ n }}", "without the braces"), ("1 }} {{ 2", "e, line 1"), ("", "e, line 1")]
)
async def test_an_expression_is_one_expression(renderer, source, message):
    with pytest.raises(TemplateError, match=message):
        await renderer().is_true("e", source)


@pytest.mark.parametrize(
    ("source", "holds"),
    [("{{ setMatching(1 < 2) }}", True), ("true", False), ("{{ setMatching(true) }}{{ setMatching(false) }}", False)],
)
async def test_set_matching(renderer, source, holds):
    assert await renderer().matches("template", source) is holds


@pytest.mark.parametrize("count", [0, 3, 20_000])
async def test_each_item_is_added_once_however_long_the_render(renderer, count):
    source = "{% for n in range(count) %}{{ loopHelper.add([n]) }}{% endfor %}"
    assert (await renderer(count=count).items("source", source)).value == [[n] for n in range(count)]


async def test_a_record_cannot_be_added(renderer):
    assert is_record(RECORD) and not is_record({"id": 1}) and not is_record(RECORD | {"more": 1})
    with pytest.raises(TemplateError, match="cannot take a record"):
        await renderer(record=RECORD).items("source", "{{ loopHelper.add(record) }}")
