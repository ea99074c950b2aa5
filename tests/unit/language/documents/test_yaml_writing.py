import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.language.documents import build_roots, write_yaml, yaml_tokens
from hookline.model.limits import Limits
from hookline.model.values import dump_json

TEXTS = st.text() | st.text(" \n\t:#-'\"\\a1.{}[],|>?&*%<\x85\u2028\ufeff\ud800")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


def assert_reads_back(value):
    [root] = build_roots(yaml_tokens(write_yaml({"value": value})), Limits())
    assert dump_json(root.value["value"]) == dump_json(value)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(VALUES)
def test_any_value_reads_back_the_same(value):
    assert_reads_back(value)


@pytest.mark.parametrize(
    "value",
    ["007", "1e3", "True", "~", "a: b", "a #b", "a\n\n", " a\nb", "a\n  \nb", 2**80, {"<<": 1}, [{"k" * 2000: [1]}]],
)
def test_what_yaml_would_take_for_something_else_reads_back_the_same(value):
    assert_reads_back(value)


def test_a_job_is_written_as_a_person_would():
    job = {
        "trigger": {"events": ["created", "updated"]},
        "actions": [{"url": "https://crm.example/a", "subject": "{{ x }}", "body": "Hello,\n\nAda\n"}],
    }
    assert write_yaml(job).splitlines() == [
        "trigger:",
        "  events: [created, updated]",
        "actions:",
        "  - url: https://crm.example/a",
        '    subject: "{{ x }}"',
        "    body: |",
        "      Hello,",
        "",
        "      Ada",
    ]
