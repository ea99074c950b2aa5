import json
from urllib.parse import quote, quote_plus

import pytest

from hookline.model.masking import masked, spellings

SECRET = 'pä/ss "word"+1'


def hide(value, *secrets):
    return masked(value, spellings(list(secrets)))


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
    ],
)
def test_a_secret_is_masked_as_text_json_and_urls_spell_it(spelling):
    assert hide(f"bad key {spelling}, really {spelling}", SECRET) == "bad key ***, really ***"


def test_it_is_masked_at_any_depth_and_in_keys():
    assert hide({"a": [{SECRET: [SECRET, 1, None]}]}, SECRET) == {"a": [{"***": ["***", 1, None]}]}


def test_each_text_and_number_inside_a_secret_is_one():
    secret = {"old": ["first-key"], "pin": 123456, "on": True}
    assert hide(["first-key", 123456, "pin 123456", True], secret) == ["***", "***", "pin ***", True]


def test_a_secret_that_holds_another_is_masked_whole():
    assert hide("token-and-more", "token", "token-and-more") == "***"


def test_a_secret_saved_with_a_line_end_is_masked_without_it():
    assert hide("Bearer abcdef", "abcdef\n") == "Bearer ***"


def test_a_secret_may_hold_any_character():
    assert hide("<a\0b\ud800>", "a\0b\ud800") == "<***>"


def test_a_value_without_secrets_is_the_very_same_object():
    value = {"text": "abc", "nothing": None}
    assert hide(value, SECRET, "abc", "") is value
