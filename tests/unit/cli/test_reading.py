import json

import pytest

HEAD = "kind: site_data\nkey: k\n"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((text, text) for text in ("NO", "on", "12:30", "2030-01-31", "01234", "+4915", "1_000", "=", "NaN")),
        ("12", 12),
        ("-1.5e3", -1500.0),
        ("0x1F", 31),
        ("9" * 40, int("9" * 40)),
        ("True", True),
        ("~", None),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ('"\\ud83d\\ude00 \\ud800 \\0"', "😀 \ud800 \0"),
        ("{404: a, true: b, 01: c}", {"404": "a", "true": "b", "01": "c"}),
        ("[&a {x: 1, y: 1}, &b {x: 2}, {y: 3, <<: [*b, *a]}]", [{"x": 1, "y": 1}, {"x": 2}, {"x": 2, "y": 3}]),
    ],
)
def test_a_yaml_value_keeps_its_meaning(check, written, value):
    (item,), findings = check({"a.yaml": f"{HEAD}value: {written}\n"})
    assert (json.dumps(item.accepted.body["value"]), findings) == (json.dumps(value), [])


@pytest.mark.parametrize(
    ("written", "line", "cause"),
    [
        ("value: {{ x }}", 3, "put quotes around a value that holds a template"),
        ("value: {{ x }}/path", 3, "put quotes around a value that holds a template"),
        ("value: {% if x %}a{% endif %}", 3, "put quotes around a value that holds a template"),
        ("value:\n\ta: 1", 4, "no tab"),
        ("value:\xa01\nsecret: true", 4, "no-break space"),
        ("value: 1\nvalue: 2", 4, "'value' is already on line 3"),
        ("value: {1: a, '1': b}", 3, "'1' is already on line 3"),
        ("value: {[a]: b}", 3, "a key must be text"),
        ("value: .nan", 3, "not a finite number"),
        ("value: 12e3456", 3, "not a finite number"),
        ("value: " + "1" * 5000, 3, "digits"),
        ("value: *.created", 3, "names no anchor"),
        ("value: &a [*a]", 3, "names no anchor"),
        ("value: {<<: 1}", 3, "<< takes a mapping"),
        ("value: !!binary aGk=", 3, "the tag !!binary"),
        ("value: a\0", 3, "U+0000"),
        ("value: 'open\n\n", 5, "starts on line 3"),
        ("value: " + "[" * 100 + "]" * 100, 3, "HOOKLINE_MAX_NESTING"),
        ("a: &a " + "[" * 60 + "]" * 60 + "\nvalue: " + "[" * 60 + "*a" + "]" * 60, 4, "HOOKLINE_MAX_NESTING"),
        ("0: &0 x\n" + "".join(f"{n + 1}: &{n + 1} [{f'*{n} ,' * 99}]\n" for n in range(9)), 7, "MAX_BODY_BYTES"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_yaml_gets_its_line_and_cause(check, written, line, cause):
    items, (finding,) = check({"a.yaml": HEAD + written})
    assert not items
    assert finding.startswith(f"a.yaml:{line} error") and cause in finding


@pytest.mark.parametrize(
    ("written", "line", "cause"),
    [
        ('{"a": 1,\n]', 2, "not valid JSON"),
        ('{"a": 1,\n"a": 2}', 2, "already on line 1"),
        ('{"a":\nNaN}', 2, "not a finite number"),
        ("[" * 100_000, 1, "HOOKLINE_MAX_NESTING"),
        ('{\n"kind": "site_data",\n"key": "a b",\n"value": 1}', 3, "key: must be 1 to 100 letters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_json_gets_its_line_and_cause(check, written, line, cause):
    _, (finding,) = check({"a.json": written})
    assert finding.startswith(f"a.json:{line} error") and cause in finding


def test_every_way_to_save_several_documents_gives_the_same(check):
    documents = [{"kind": "site_data", "key": key, "value": ["é\n😀\n", 1.5, None]} for key in "ab"]
    as_yaml = "".join(f"---\nkind: site_data\nkey: {key}\nvalue:\n- |\n  é\n  😀\n- 1.5\n-\n" for key in "ab") + "---\n"
    forms = {
        "plain.yaml": as_yaml,
        "windows.YML": "\ufeff" + as_yaml.replace("\n", "\r\n"),
        "powershell.yaml": as_yaml.replace("\n", "\r\n").encode("utf-16"),
        "list.yaml": json.dumps(documents),
        "tabs.json": "\ufeff" + json.dumps(documents, indent="\t", ensure_ascii=False),
        "lines.json": "\n".join(map(json.dumps, documents)),
    }
    for name, text in forms.items():
        items, findings = check({name: text}, [name])
        read = [(item.name, item.accepted.body["value"]) for item in items]
        assert (read, findings) == ([(one["key"], one["value"]) for one in documents], []), name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no definition"),
        ("# later\n---\n", "has no definition"),
        ("just words", "must be a mapping with a kind"),
        ("name: a", "kind: is required: one of site_data, "),
        ("kind: Job", "did you mean 'job'?"),
        ("kind: [job]", "unknown kind"),
        ('a: "\\UFFFFFFFF"', "not valid YAML"),
        ("kind: job\ntitle: é".encode("cp1252"), "save the file as UTF-8"),
    ],
)
def test_a_file_that_defines_nothing_says_why(check, content, cause):
    _, (finding,) = check({"a.yaml": content})
    assert cause in finding
