import random
import re
import uuid

import pytest

from hookline.language.templates import Escape, Headers, TemplateError

DATA = {
    "items": [1, 2],
    "update": "u",
    "none": None,
    "yes": True,
    "code": "{{ 7 * 7 }}",
    "big": 9007199254740993,
    "name": "Zoë",
    "people": [{"name": "b", "age": 2, "team": "x"}, {"name": "a", "age": 3, "team": "x"}],
}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ d.items|length }}{{ d.update }}{{ d['items'][-1] }}{{ d.items.0 }}", "2u21"),
        ("[{{ d.none }}{{ d.absent.deeper }}{{ d.none.x[0].y }}{{ d.items[5] }}{{ d.name.title }}]", "[]"),
        ("[{{ d.keys }}{{ d.none[:2] }}{{ d.absent[:2] }}{{ d.none|upper }}{{ d.none ~ d.absent }}]", "[]"),
        ("{{ d.yes }} {{ not d.yes }} {{ d.yes ~ '' }} {{ d.yes|string }}", "true false true true"),
        ("{{ d.code }} {{ d.big }} {{ 1.5 }}", "{{ 7 * 7 }} 9007199254740993 1.5"),
        ("{{ [d.name, d.none, d.absent, (1, 2)] }}", '["Zoë",null,null,[1,2]]'),
        ("{{ {'b': 1, 'a': true} }} {{ {'b': '<', 'a': 1}|tojson }}", '{"b":1,"a":true} {"b":"\\u003c","a":1}'),
        ("{{ [1, none, true, [2]]|join('|') }}", "1||true|[2]"),
        ("{% for x in d.none %}x{% else %}empty{% endfor %} {{ d.none|length }} {{ 'a' in d.none }}", "empty 0 false"),
        ("{% for k, v in {'a': 1, 'b': 2}|items %}{{ k }}{{ v }}{{ ',' if not loop.last }}{% endfor %}", "a1,b2"),
        ("{% for n in range(6) if n is even %}{{ loop.index }}{{ loop.cycle('a', 'b') }}{% endfor %}", "1a2b3a"),
        ("{% for n in [[1, [2]], 3] recursive %}{{ n if n is number else loop(n) }}{% endfor %}", "123"),
        ("{% set n = namespace(t=0) %}{% for i in d.items %}{% set n.t = n.t + i %}{% endfor %}{{ n.t }}", "3"),
        ("{% macro m(a, b=2) %}{{ a }}{{ b }}{{ caller() }}{% endmacro %}{% call m(1) %}c{% endcall %}", "12c"),
        ("{% set a, b = 'x,y'.split(',') %}{% with c = b.upper() %}{{ a }}{{ c }}{% endwith %}", "xY"),
        ("{% filter upper %}a{{ d.update }}{% endfilter %}{% raw %}{{ x }}{% endraw %}{# no #}", "AU{{ x }}"),
        ("{{ d.people|sort(attribute='name')|map(attribute='age') }} {{ d.people|sum('age') }}", "[3,2] 5"),
        ("{{ d.people|selectattr('age', 'gt', 2)|length }}{{ d.items|select('in', [2])|first }}", "12"),
        ("{% for g in d.people|groupby('team') %}{{ g.grouper }}{{ g.list|join('', 'name') }}{% endfor %}", "xba"),
        (
            "{{ '%s:%05.1f' % (true, 2) }} {{ '%(a)s'|format(a=1) }} {{ '{}{n:>3}'.format(none, n=1) }}",
            "true:002.0 1   1",
        ),
        (
            "{{ 2 ** 10 }} {{ 7 // 2 }} {{ 7 % 2 }} {{ 'ab' * 2 }} {{ 1 < 2 < 3 }} {{ 'abc'[::-1] }}",
            "1024 3 1 abab true cba",
        ),
        ("{{ d.absent|int }} {{ '3'|int + 1 }} {{ 2.567|round(1) }} {{ d.absent|default('x') }}", "0 4 2.6 x"),
        (
            "{{ 'a b'|replace(' ', 1)|center(5) }}|{{ 'a\nb'|indent(1) }}|{{ 'aa bb'|wordwrap(2) }}",
            " a1b |a\n b|aa\nbb",
        ),
        (
            "{{ range(3)|batch(2, 0) }} {{ range(3)|slice(2) }} {{ [1, 1, 2]|unique|reverse }}",
            "[[0,1],[2,0]] [[0,1],[2]] [2,1]",
        ),
        ("{{ dict(a=1)|dictsort }} {{ range(*[1, 3]) }} {{ {'a b': 'c/d'}|urlencode }}", '[["a",1]] [1,2] a%20b=c%2Fd'),
        ("{{ 1 }}\n", "1\n"),
    ],
)
async def test_rendering(renderer, source, expected):
    assert await renderer(d=DATA).text("t", source) == (expected, False)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("'2027-03-01T23:30:00Z'|date('%d.%m. %H:%M', 'Europe/Berlin')", "02.03. 00:30"),
        ("'2027-03-01T23:30:00+02:00'|date('%H:%M %%s %s')", "21:30 %s 1803936600"),
        ("'2027-03-01'|date('%d', timezone='America/Lima')", "01"),
        ("[86400|date, '1803936600'|date, absent|date]", ["1970-01-02", "2027-03-01", ""]),
        ("'2027-03-01T23:30:00Z'|date_add(days=-1, minutes=1)", "2027-02-28T23:31:00Z"),
        ("['2027-03-01'|date_add(days=1), '2027-03-01'|date_add(hours=1)]", ["2027-03-02", "2027-03-01T01:00:00Z"]),
        ("['a'|as_list, [1]|as_list, none|as_list, absent|as_list, {}|as_list]", [["a"], [1], [], [], [{}]]),
        (
            """['a,b', '=1+1', -5, '-5.5', '-a', '@x', none, 'say "hi"']|csv""",
            '"a,b",\'=1+1,-5,-5.5,\'-a,\'@x,,"say ""hi"""',
        ),
        ("['']|csv", '""'),
        ("'abc'|b64encode", "YWJj"),
        ("('abc'|sha256)[:8]", "ba7816bf"),
        ("('what do ya want for nothing?'|hmac('Jefe'))[:16]", "5bdcc146bf60754e"),
        ("""'{"a": [1.5]}'|json_decode""", {"a": [1.5]}),
        ("[1]|json_encode(1)", "[\n 1\n]"),
        ("[0|required, ''|required]", [0, ""]),
    ],
)
async def test_filters(renderer, source, expected):
    assert (await renderer().expression("e", source)).value == expected


async def test_functions(renderer):
    now, identifier, digits = (await renderer().expression("e", "[now(), uuid(), random_hex(8)]")).value
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", now)
    assert uuid.UUID(identifier).version == 4
    assert re.fullmatch("[0-9a-f]{16}", digits)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("fine\n{% if %}", "body, line 2: Expected an expression"),
        ("a\nb\n{{ 1 / 0 }}", "body, line 3: division by zero"),
        ("{% macro m() %}\n{{ d.absent + 1 }}{% endmacro %}\n{{ m() }}", "body, line 2: 'absent' is undefined"),
        ("{{ d.absent|required }}", "body, line 1: 'absent' is required"),
        ("{{ d.none|required('give a name') }}", "body, line 1: give a name"),
        ("{% if false %}{{ 1|jsonencode }}{% endif %}", "did you mean 'json_encode'"),
        ("{{ 'soon'|date }}", "'soon' is not a date: give ISO 8601"),
        ("{{ now()|date('%H', '../Mars') }}", "'../Mars' is not an IANA time zone"),
        ("{{ now()|date_add(weeks=1) }}", "wrong arguments: the filter or function got an unexpected keyword"),
        ("{{ 'x'|hmac(d.absent) }}", "the key of hmac is missing"),
        ("{{ 'NaN'|json_decode }}", "not JSON numbers"),
        ("{{ d.get('a') }}", "no method get()"),
        ("{{ siteData.get }}", "call it"),
        ("{{ siteData.fetch('a') }}", "there are: get"),
        ("\n{{ dict(a=1, a=2) }}", "body, line 2: the template cannot be compiled"),
    ],
)
async def test_an_error_names_the_setting_the_line_and_the_cause(renderer, source, message):
    for _ in ("compiled", "cached"):
        with pytest.raises(TemplateError, match=re.escape(message)):
            await renderer(d=DATA).text("body", source)


async def test_line_ends_are_kept_as_written(renderer):
    chance = random.Random(1)
    parts = {"{{ 1 }}": "1", "{# \r\n #}": "", "{{\n2\r\n}}": "2", "x\r\n {{- 3 -}} \ny": "x3y"}
    parts |= {end: end for end in ("a\r\n", "b\n", "c\r")}
    for _ in range(100):
        chosen = chance.choices(list(parts), k=8)
        assert (await renderer().text("t", "".join(chosen))).value == "".join(parts[part] for part in chosen)


async def test_headers_are_found_in_any_letter_case(renderer):
    source = "{{ h['X-Id'] }}{{ h.HOST }}{{ 'X-ID' in h }}{{ h }}"
    rendered = await renderer(h=Headers({"x-id": "1", "host": "h"})).text("t", source)
    assert rendered.value == '1htrue{"x-id":"1","host":"h"}'


async def test_a_line_is_trimmed(renderer):
    assert (await renderer(x=" a b\n").line("subject", " {{ x }}\n")).value == "a b"
    assert (await renderer().line("subject", "a\tb\n")).value == "a\tb"


@pytest.mark.parametrize("text", ["a\nb", "a\rb", "a\0b", "a\u2028b"])
@pytest.mark.parametrize("source", ["{{ x }}", "{{ x|safe }}", None])
async def test_a_line_cannot_hold_a_line_break(renderer, source, text):
    with pytest.raises(TemplateError, match=r"headers\.X-Name: .*line break"):
        await renderer(x=text).line("headers.X-Name", source or text)


FILES = {
    "base.html": "<h1>{% block title %}<i>{{ x }}</i>{% endblock %}</h1>{{ self.title()|length }}",
    "page.html": "{% extends 'base.html' %}{% block title %}{{ super() }}{{ x }}{% endblock %}",
    "part.txt": "[{{ x }}{{ n }}]",
    "list.html": "{% for n in [1, 2] %}{% include '/part.txt' %}{% endfor %}",
    "macros.html": "{% macro bold(v) %}<b>{{ v }}{{ x }}</b>{% endmacro %}",
    "uses.html": "{% import 'macros.html' as m %}{% from 'macros.html' import bold %}{{ m.bold(1) }}{{ bold(2) }}",
    "data.json": '{"x": "{{ x }}\\"", "q": "{{ \'"\' }}"}',
    "optional.txt": "{% include 'nothing' ignore missing %}{% include ['nothing', 'part.txt'] %}",
    "broken.txt": "\n\n{{ 1 / 0 }}",
    "unclosed.txt": "\n{{",
    "endless.txt": "{% include 'endless.txt' %}",
}


@pytest.mark.parametrize(
    ("name", "escape", "expected"),
    [
        ("page.html", None, "<h1><i>&lt;</i>&lt;</h1>15"),
        ("list.html", None, "[&lt;1][&lt;2]"),
        ("list.html", Escape.NONE, "[<1][<2]"),
        ("uses.html", None, "<b>1&lt;</b><b>2&lt;</b>"),
        ("data.json", None, '{"x": "<\\"", "q": "\\""}'),
        ("optional.txt", None, "[<]"),
    ],
)
async def test_template_files(renderer, name, escape, expected):
    assert (await renderer(FILES, x="<").file("template_file", name, escape)).value == expected


async def test_an_html_file_is_escaped_when_plain_text_includes_it(renderer):
    assert (await renderer(FILES, x="<").text("t", "{{ x }}{% include 'list.html' %}")).value == "<[&lt;1][&lt;2]"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("broken.txt", "t, broken.txt, line 3: division"),
        ("unclosed.txt", "t, unclosed.txt, line 2: "),
        ("absent.txt", "there is no template file 'absent.txt'"),
        ("endless.txt", "limit"),
    ],
)
async def test_an_error_names_the_file(renderer, name, message):
    with pytest.raises(TemplateError, match=message):
        await renderer(FILES).file("t", name)
    with pytest.raises(TemplateError, match=message):
        await renderer(FILES, name=name).text("t", "{% include name %}")
