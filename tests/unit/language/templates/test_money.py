"""Exact numbers, numbers and dates for people, Base64, signatures and `omit`."""

import pytest

from hookline.language.templates import Renderer, TemplateError
from hookline.model.limits import Limits
from hookline.model.values import dump_json, load_json

RENDER = Renderer({"d": load_json('{"price": 19.90, "none": null, "big": 12345678901234567.89}')}, {}, Limits())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("(19.99|decimal * 100)|int", "1999"),
        ("0.1 + 0.2|decimal", "0.3"),
        ("3 * d.price|decimal - '0.70'|decimal", "59.00"),
        ("d.big|decimal + 0.01", "12345678901234567.90"),
        ("[{'p': '0.1'}, {'p': 0.2}]|map(attribute='p')|map('decimal')|sum", "0.3"),
        ("(10|decimal / 3)|round(2) * 3", "9.99"),
        ("1|decimal / 8", "0.125"),
        ("[-7|decimal // 2, -7|decimal % 2, 1.1|decimal ** 2]", "[-4,1,1.21]"),
        (
            "['2.675'|decimal|round(2), 5|decimal|round(2), -(0|decimal), '-0.001'|decimal|round(2)]",
            "[2.68,5.00,0,0.00]",
        ),
        ("0.1|decimal + 0.2 == 0.3", "true"),
        ("'%.2f'|format(1.005|decimal)", "1.01"),
        ("2.675|number(2) ~ ' ' ~ -0.001|number(2) ~ ' ' ~ d.price|number ~ d.none|number(2)", "2.68 0.00 19.90"),
        ("1234567.891|number(1, 'hi-IN')", "12,34,567.9"),
        ("d.big|money('usd')", "$12,345,678,901,234,567.89"),
        ("1234.5|money('JPY', 'ja_JP')", "￥1,235"),
        ("0.125|money('EUR')", "€0.13"),
        ("'1.7.2031 09:30'|parse_date('%d.%m.%Y %H:%M', 'Europe/Berlin')", "2031-07-01T07:30:00Z"),
        ("'2031-07-01 09:30 +0900'|parse_date('%Y-%m-%d %H:%M %z', 'Europe/Berlin')", "2031-07-01T00:30:00Z"),
        ("'2032-02-29'|date_add(years=1) ~ ' ' ~ '2031-03-31'|date_add(months=-13, days=1)", "2033-02-28 2030-03-01"),
        ("'1.10.2031'|parse_date('%d.%m.%Y', 'CET')|date_add(months=1, timezone='CET')", "2031-10-31T23:00:00Z"),
        ("'Pz8_\\nPw'|b64decode", "????"),
        ("('a'|hmac('k', algorithm='sha512'))|length", "128"),
    ],
)
async def test_values(source, expected):
    assert (await RENDER.text("t", "{{ " + source + " }}")).value == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("'1,5'|decimal", "not '1,5'"),
        ("'NaN'|decimal", "not 'NaN'"),
        ("d.none|decimal", "missing"),
        ("true|decimal", "another kind"),
        ("1|decimal / 0", "division by zero"),
        ("9|decimal ** 999999", "too large"),
        ("1|money('EURO')", "code of a currency"),
        ("1|number(2, '../../x')", "not a known locale"),
        ("1|number(2, 'xx_YY')", "not a known locale"),
        ("1|number(999)", "from 0 to 30"),
        ("'30.02.2031'|parse_date('%d.%m.%Y')", "not a date in the format"),
        ("'30.01'|parse_date('%d.%m')", "must have a year"),
        ("now()|date_add(months=0.5)", "whole months"),
        ("'/w=='|b64decode", "not UTF-8"),
        ("(0|decimal) ** -1", "division by zero"),
        ("'YQ==Yg=='|b64decode", "not Base64"),
        ("'a!'|b64decode", "not Base64"),
        ("'a'|hmac('k', 'sha1')", "hex or base64"),
        ("'a' ~ omit", "omit is only for"),
    ],
)
async def test_what_has_no_value_fails_with_its_cause(source, cause):
    with pytest.raises(TemplateError, match=cause):
        await RENDER.text("t", "{{ " + source + " }}")


async def test_an_exact_number_is_a_number_in_json_and_omit_drops_its_place():
    written = {
        "cents": "{{ (d.price|decimal * 100)|round }}",
        "total": "{{ d.price|decimal * 2 }}",
        "gone": "{{ d.absent|default(omit) }}",
        "null": "{{ d.none|default(omit) }}",
        "list": [1, "{{ omit }}", "{{ {'a': omit, 'b': [omit]} }}"],
    }
    value = (await RENDER.value("json", written)).value
    assert dump_json(value) == '{"cents":1990,"total":39.80,"null":null,"list":[1,{"b":[]}]}'
