import csv
import html
import io
import json
import random
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from hookline.language.templates import Escape, TemplateError, escape_for, escape_for_file

ALPHABET = [*"\"'\\/<>&?#=%@:;,+. \t\r\n\0ab1{}[]é🎉\u2028", "{{ 1 }}", "&amp;", "%2F"]
PLACINGS = [
    "{{ x }}",
    "{{ '' ~ x }}",
    "{{ [x]|join }}",
    "{{ '%s'|format(x) }}",
    "{% set y %}{{ x }}{% endset %}{{ y }}",
    "{% macro m(v) %}{{ v }}{% endmacro %}{{ m(x) }}",
    "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}{{ x }}{% endcall %}",
    "{% include 'x.txt' %}",
]
FILES = {"x.txt": "{{ x }}"}


def texts(*extra):
    chance = random.Random(7)
    return ["".join(chance.choices([*ALPHABET, *extra], k=chance.randrange(1, 12))) for _ in range(150)]


@pytest.mark.parametrize("placing", PLACINGS)
async def test_any_text_stays_inside_its_json_string(renderer, placing):
    source = '{"a": "' + placing + '", "b": {{ x|json_encode }}, "c": {{ [x]|tojson }}}'
    for text in texts("\ud83d"):
        body = (await renderer(FILES, x=text).text("body", source, Escape.JSON)).value
        assert json.loads(body.encode()) == {"a": text, "b": text, "c": [text]}


@pytest.mark.parametrize("placing", PLACINGS)
async def test_any_text_stays_text_in_html(renderer, placing):
    for text in texts():
        page = (await renderer(FILES, x=text).text("body", placing, Escape.HTML)).value
        assert not set(page) & set("<>\"'") and html.unescape(page) == text


@pytest.mark.parametrize("placing", [*PLACINGS, "{{ x|urlencode }}"])
async def test_any_text_stays_in_its_part_of_a_url(renderer, placing):
    for text in texts():
        source = f"{{{{ base }}}}/u/-{placing}?q={placing}"
        url = urlsplit((await renderer(FILES, x=text, base="https://api.test/v1").url("url", source)).value)
        assert (url.netloc, url.fragment, parse_qs(url.query)) == ("api.test", "", {"q": [text]})
        assert [unquote(part) for part in url.path.split("/")] == ["", "v1", "u", f"-{text}"]


async def test_any_text_stays_one_cell_and_is_no_formula(renderer):
    for text in texts():
        [[cell, last]] = csv.reader(io.StringIO((await renderer(x=text).text("t", "{{ [x, 1]|csv }}")).value, ""))
        assert cell in (text, f"'{text}") and last == "1" and not cell.startswith(tuple("=+@\t\r"))


@pytest.mark.parametrize(
    ("source", "escape", "expected"),
    [
        ("{{ x|safe }}", Escape.HTML, '<"\\'),
        ("{{ x|safe }}", Escape.JSON, '<"\\'),
        ("{{ x|json_encode }}", Escape.HTML, "&#34;&lt;\\&#34;\\\\&#34;"),
        ("{{ x|tojson }}", Escape.HTML, '"\\u003c\\"\\\\"'),
        ("{{ x|e }}", Escape.HTML, "&lt;&#34;\\"),
        ("{{ x|e }}", Escape.JSON, "&lt;&#34;\\\\"),
        ("{{ '<b>'|safe ~ x }}", Escape.HTML, "<b>&lt;&#34;\\"),
        ("{{ ''|safe + x }}", Escape.JSON, '<\\"\\\\'),
        ("{{ x|replace('<', '<br>'|safe) }}", Escape.HTML, "&lt;&#34;\\"),
        ("{{ [x] }}", Escape.JSON, '[\\"<\\\\\\"\\\\\\\\\\"]'),
        ("{% set y %} {{ x }} {% endset %}{{ y|trim }}", Escape.JSON, '<\\"\\\\'),
        ("{% autoescape false %}{{ x }}{{ none }}{% endautoescape %}", Escape.HTML, '<"\\'),
        ("{% autoescape true %}{{ x }}{% endautoescape %}", Escape.NONE, "&lt;&#34;\\"),
    ],
)
async def test_opting_out_holds_only_where_it_fits(renderer, source, escape, expected):
    assert (await renderer(x='<"\\').text("t", source, escape)).value == expected


@pytest.mark.parametrize(
    ("source", "x", "expected"),
    [
        (" {{ x }}\n", "https://a.test/b?c=d e", "https://a.test/b?c=d e"),
        ("https://{{ x }}/a", "a.test:8080", "https://a.test:8080/a"),
        ("https://{{ x }}/a", "[::1]:80", "https://[::1]:80/a"),
        ("{{ 'https' }}://a.test:{{ x }}", 81, "https://a.test:81"),
        ("https://u:{{ x }}@a.test/", "p@/", "https://u:p%40%2F@a.test/"),
        ("https://a.test/{{ x|safe }}", "b/c?d", "https://a.test/b/c?d"),
        ("https://a.test?{{ x|urlencode }}", {"a": "&", "b": True}, "https://a.test?a=%26&b=true"),
        ("https://a.test/../b?c=/{{ x }}", "..", "https://a.test/../b?c=/.."),
        ("/pay/{{ x }}", "/b", "/pay/%2Fb"),
        ("{% set u %}https://a.test/{{ x }}{% endset %}{{ u }}", "b/c", "https://a.test/b%2Fc"),
    ],
)
async def test_urls(renderer, source, x, expected):
    assert (await renderer(x=x).url("url", source)).value == expected


@pytest.mark.parametrize(
    ("source", "x", "message"),
    [
        *(("https://{{ x }}.a.test/", host, "host") for host in ("b.test/", "b.test#", "b.test?", "u@b", "b\\", "b\n")),
        ("{{ 'https://a.test' }}{{ x }}", "@b.test", "host"),
        ("{{ absent }}{{ x }}", "https://b.test", "host"),
        ("{{ absent|safe }}{{ x }}", "https://b.test", "host"),
        ("https://a.test/u/{{ x }}/keys", "..", "path"),
        ("https://a.test/u/{{ x|urlencode }}", "..", "path"),
        ("https://a.test/u/{{ x }}{{ x }}?a", ".", "path"),
        ("{% filter lower %}https://a.test/{{ x }}{% endfilter %}", "a", "filter block"),
    ],
)
async def test_a_value_cannot_send_a_url_elsewhere(renderer, source, x, message):
    with pytest.raises(TemplateError, match=message):
        await renderer(x=x).url("url", source)


async def test_a_filter_block_cannot_carry_data_into_json(renderer):
    with pytest.raises(TemplateError, match="filter block"):
        await renderer(x='"').text("t", '{% filter replace("X", x) %}"X"{% endfilter %}', Escape.JSON)


def test_the_type_or_the_extension_chooses_the_escaping():
    types = ["Application/JSON; charset=utf-8", "application/ld+json", "text/html", "image/svg+xml", "text/csv", None]
    assert [escape_for(each).value for each in types] == ["json", "json", "html", "html", "none", "none"]
    names = ["a/b.HTML", "b.xml", "b.json", "b.txt", "html", "a.html/b"]
    assert [escape_for_file(each).value for each in names] == ["html", "html", "json", "none", "none", "none"]
