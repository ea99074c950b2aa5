"""A number keeps its digits through JSON and the log."""

import copy
import json
import pickle
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.model.codec import decode_entry, encode
from hookline.model.entries import ActionEnded, Status
from hookline.model.numbers import number_text, read_number
from hookline.model.values import dump_json, load_json, same_json, show_json

LONG = "1.123456789012345678"
AS_WRITTEN = [LONG, "19.90", "0.00", "-0.0", "0.00001", "0.10000000000000001", "9007199254740993.0", "1e-400", "2.5"]


@pytest.mark.parametrize("digits", AS_WRITTEN)
@pytest.mark.parametrize("beside", ["plain", "K\\u00f6ln", "\\ud800"])
def test_json_and_the_log_keep_every_digit(digits, beside):
    text = f'{{"n":[{digits},{{"m":{digits}}}],"s":"{beside}"}}'
    entry = encode(ActionEnded(1, "a", "t", Status.SUCCESS, load_json(text)))
    assert text in entry
    assert dump_json(decode_entry(entry).result) == text
    assert json.loads(entry)["result"]["n"][0] == float(digits)  # as an earlier release reads it


@settings(derandomize=True, max_examples=300)
@given(st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][+-]?[0-9]{1,2})?", fullmatch=True))
def test_any_number_keeps_its_value(written):
    number = load_json(written)
    assert Decimal(dump_json(number)) == Decimal(number_text(number)) == Decimal(written)
    assert "e" in written.lower() or written == "-0" or dump_json(number) == written


@pytest.mark.parametrize("written", ["19.99", "1.0", "0.30000000000000004", "1e5", "1.0E7", "1e-07", "1e-99999999999"])
def test_an_ordinary_number_is_a_plain_float(written):
    assert type(load_json(written)) is float


@pytest.mark.parametrize("written", ["NaN", "-Infinity", "1e400"])
def test_a_number_that_is_not_finite_is_refused(written):
    with pytest.raises(ValueError, match="not JSON numbers"):
        load_json(written)


@pytest.mark.parametrize(
    ("written", "as_json"), [(f" +0{LONG} ", LONG), (".50", "0.5"), ("5.", "5.0"), ("1_0.0", "10.0"), ("１.５0", "1.5")]
)
def test_what_only_python_reads_becomes_json(written, as_json):
    assert dump_json(read_number(written)) == as_json


@pytest.mark.parametrize(
    ("number", "text"),
    [(1e-5, "0.00001"), (-1.5e-18, "-0.0000000000000000015"), (1e21, "1" + "0" * 21), (1e300, "1e+300"), (5, "5")],
)
def test_only_an_extreme_number_has_an_exponent_in_text(number, text):
    assert number_text(number) == text


def test_numbers_compare_by_their_digits():
    one, other = load_json(f"[{LONG}, {LONG[:-1]}9]")
    assert float(one) == float(other)
    assert one < other and one != other and not same_json([one], [other]) and not same_json(float(one), one)
    assert same_json(load_json("19.90"), 19.9) and load_json("2.00") in {2}
    assert not one < float("nan") and one != "text"


def test_a_number_is_a_float_to_code_that_knows_no_better():
    number = read_number(LONG)
    assert json.dumps(number) == "1.1234567890123457" and number * 2 == 2.2469135780246914
    assert repr(copy.deepcopy(number)) == repr(pickle.loads(pickle.dumps(number))) == f"{number}" == LONG


def test_the_writer_takes_and_refuses_what_the_standard_one_does():
    number = read_number("1.50")
    assert dump_json({number: (number,), None: '1.50":'}) == '{"1.50":[1.50],"null":"1.50\\":"}'
    assert show_json({"ö": number}, indent=1) == '{\n "ö": 1.50\n}'
    for other in (b"bytes", Decimal(1), object(), float("nan")):
        with pytest.raises((TypeError, ValueError)):
            dump_json([number, other])
