"""Numbers in templates: their digits, rounding, formats, and text that is no number."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.language.templates import Escape, TemplateError
from hookline.language.templates.numbers import formatted
from hookline.model.limits import Limits
from hookline.model.values import dump_json, load_json

LONG = "1.123456789012345678"
DATA = load_json(
    f'{{"long": {LONG}, "next": {LONG[:-1]}9, "price": 19.90, "tiny": 1e-7, "big": 12345678901234567890.5}}'
)


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("long", LONG),
        ("+long", LONG),
        ("price", "19.90"),
        ("tiny", "0.0000001"),
        ("1 / 100000", "0.00001"),
        ("1e16", "10000000000000000"),
        ("1e100", "1e+100"),
        ("[long, price]", f"[{LONG},19.90]"),
        ("[long]|tojson(1)", f"[\n {LONG}\n]"),
        ("{price: none, 'm': missing}|json_encode", '{"19.90":null,"m":null}'),
        ("[long, tiny]|csv", f"{LONG},0.0000001"),
        ("price ~ '/' ~ [long, tiny]|join(' ')", f"19.90/{LONG} 0.0000001"),
        (f"('[{LONG}]'|json_decode)[0]", LONG),
        (f"[-long, (-long)|abs, {LONG}, -{LONG}, 1.50]", f"[-{LONG},{LONG},{LONG},-{LONG},1.5]"),
        (f"[long == {LONG}, long == next, long < next, long in [next], price == 19.9]", "[true,false,true,false,true]"),
        ("[next, long, long]|unique|sort", f"[{LONG},{LONG[:-1]}9]"),
        (
            "[price * 2, price + 0.1, price / 2, price // 2, 2 ** price > 0, [price, 1]|sum]",
            "[39.8,20.0,9.95,9.0,true,20.9]",
        ),
        ("[price is number, price is float, price is integer]", "[true,true,false]"),
        (
            f"['{LONG}'|float, long|float, '43.50'|float, price|float, 5|float, true|float]",
            f"[{LONG},{LONG},43.5,19.9,5.0,1.0]",
        ),
        ("[big|int, '12345678901234567890.5'|int]", "[12345678901234567890,12345678901234567890]"),
        ("['1e23'|int == 10 ** 23, '-43.7'|int, 'ff'|int(base=16), true|int]", "[true,-43,255,1]"),
    ],
)
async def test_a_number_keeps_its_digits(renderer, expression, shown):
    assert (await renderer(**DATA).text("s", f"{{{{ {expression} }}}}")).value == shown


@pytest.mark.parametrize("escape", Escape)
async def test_wherever_it_is_placed(renderer, escape):
    text = await renderer(**DATA).text("s", "http://h/{{ long }}/{{ tiny }}", escape)
    assert text.value == f"http://h/{LONG}/0.0000001"


@pytest.mark.parametrize(
    "setting", [{"n": "{{ long }}"}, '{"n": {{ long }} }', "{{ {'n': long} }}", {"n": DATA["long"]}]
)
async def test_in_each_form_of_a_value_setting(renderer, setting):
    assert dump_json((await renderer(**DATA).value("json", setting)).value) == f'{{"n":{LONG}}}'


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("[0.5|round, 2.5|round, (-2.5)|round, (-0.4)|round]", "[1.0,3.0,-3.0,0.0]"),
        ("[2.675|round(2), 1.005|round(2), 1.004|round(2), price|round(2)]", "[2.68,1.01,1.0,19.9]"),
        ("[25|round(-1), 5|round(2), 5|round(0, 'floor'), 1e300|round(2)]", "[30,5,5.0,1e+300]"),
        ("[1.1|round(2, 'ceil'), 4.35|round(2, 'floor'), (-1.11)|round(1, 'floor')]", "[1.1,4.35,-1.2]"),
        ("[long|round(17), long|round(30), big|round]", f"[1.12345678901234568,{LONG},12345678901234567891]"),
        ("0.499999999999999999999|round", "0.0"),
        ("'%.2f %s %d%% %s %.0f'|format(2.675, tiny, price, 'x', 2.5)", "2.68 0.0000001 19% x 3"),
        ("'%(n).18f %(n)s %(t)s' % {'n': long, 't': '%s'}", f"{LONG} {LONG} %s"),
        (
            "'[%-7.1f|%+07.1f|%6s|%f|%.1e]' % (0.25, 0.25, price, price, price)",
            "[0.3    |+0000.3| 19.90|19.900000|2.0e+01]",
        ),
        (
            "'{:,.2f} {} {:>6} {:.0%} {:.1e}'.format(1234.565, tiny, price, 0.125, price)",
            "1,234.57 0.0000001  19.90 13% 2.0e+01",
        ),
    ],
)
async def test_a_half_goes_up_by_the_digits_shown(renderer, expression, shown):
    assert (await renderer(**DATA).text("s", f"{{{{ {expression} }}}}")).value == shown


@settings(derandomize=True, max_examples=300)
@given(st.integers(-(10**9), 10**9), st.from_regex(r"([*0]?[<>=^])?[-+ ]?0?(9|14)?,?(\.[2-4]f)?", fullmatch=True))
def test_a_format_that_needs_no_rounding_is_pythons(quarters, spec):
    assert formatted(quarters / 4, spec) == format(quarters / 4, spec)


async def test_a_safe_format_still_escapes_its_text(renderer):
    text = await renderer().text("s", "{{ '<b>%.1f %s</b>'|safe|format(0.25, '<') }}", Escape.HTML)
    assert text.value == "<b>0.3 &lt;</b>"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ missing|round }}", "missing or null"),
        ("{{ 1.5|round(0, 'up') }}", "common, ceil or floor"),
        ("{{ 1.7e308|round(-308) }}", "too large"),
        ("{{ '%f %f'|format(1.5) }}", "not enough arguments"),
        ("{{ '%f'|format(1.5, 2.5) }}", "not all arguments"),
    ],
)
async def test_what_cannot_be_done_fails(renderer, source, cause):
    with pytest.raises(TemplateError, match=cause):
        await renderer().text("s", source)


async def test_digits_count_towards_the_limit_on_size(renderer):
    render = renderer(limits=Limits(max_template_bytes=10_000), n=load_json("0." + "1" * 4_000))
    with pytest.raises(TemplateError, match="limit"):
        await render.value("json", "{{ [n, n, n] }}")


@pytest.fixture
def warned(renderer):
    async def render(source, **names):
        warnings = []
        text = await renderer(on_warning=warnings.append, **names).text("body", source)
        return text.value, [warning.message for warning in warnings]

    return render


@pytest.mark.parametrize(("name", "zero"), [("float", "0.0"), ("int", "0")])
@pytest.mark.parametrize("value", ["43,50", "1,234.50", "12 EUR", "n/a", [1], {}])
async def test_what_is_no_number_is_zero_with_a_warning(warned, name, zero, value):
    text, [warning] = await warned(f"{{{{ x|{name} }}}}", x=value)
    assert text == zero and warning.startswith(f"body: |{name} gave {zero} for a value that is not a number")
    assert (f'"{value}"' in warning) is isinstance(value, str)


async def test_not_a_number_warns_too(warned):
    assert [len((await warned(source))[1]) for source in ("{{ 'NaN'|float }}", "{{ 'inf'|int }}")] == [1, 1]


async def test_a_default_or_an_empty_value_is_quiet(warned):
    source = "{{ [x|float(0), x|int(default=-1), x|int(none), ''|int, ' '|float, none|int, missing|float, ' 7 '|int] }}"
    assert await warned(source, x="43,50") == ("[0,-1,null,0,0.0,0,0.0,7]", [])


async def test_a_heavy_render_over_many_bad_values_warns_once(warned):
    text, [warning] = await warned("{{ rows|map('float')|sum }}", rows=[f"{n},5" for n in range(5_000)])
    assert text == "0.0" and '"0,5"' in warning


@pytest.mark.parametrize("source", ["{{ siteData.get('token')|int }}", "{{ x|int }}{{ siteData.get('token') }}"])
async def test_a_warning_quotes_nothing_from_a_template_that_read_a_secret(warned, source):
    _, [warning] = await warned(source, x="hunter")
    assert "hunter" not in warning


async def test_a_long_value_is_not_quoted_in_part(warned):
    _, [warning] = await warned("{{ x|int }}", x="hunter2" * 20)
    assert "hunter" not in warning


async def test_a_render_that_fails_still_warns(renderer):
    warnings = []
    with pytest.raises(TemplateError, match="division"):
        await renderer(on_warning=warnings.append).text("body", "{{ 1 / '1,5'|float }}")
    assert [warning.quoted for warning in warnings] == ['"1,5"']
