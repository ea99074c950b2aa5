import gc
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.adapters.http.bodies import parse_json
from hookline.model.codec import decode_dispatched, encode
from hookline.model.errors import LimitError
from hookline.model.events import Dispatched, Event, Match
from hookline.model.json_reading import read_in_pieces
from hookline.model.json_writing import write_in_pieces
from hookline.model.limits import Limits
from hookline.model.masking import masked
from hookline.model.slicing import PIECE_SIZE, this_thread, weight
from hookline.model.values import dump_json, load_json

TEXTS = st.text(st.sampled_from('a,:[]{}"\\ \n\0éu\U0001f600\ud83d\ude00'), max_size=30)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(TEXTS, inner, max_size=5),
    max_leaves=30,
)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@pytest.fixture(autouse=True, scope="module")
def pauses():
    """As in heavy work. It holds an item for each time that the work gave way."""
    made = []
    this_thread.give_way = lambda: made.append(None)
    yield made
    this_thread.give_way = None


def outcome(read, *arguments):
    try:
        return repr(read(*arguments))
    except json.JSONDecodeError as error:
        return "refused" if "trailing comma" in error.msg else (error.msg, error.pos)


@seeded
@given(VALUES, st.sampled_from([None, 1]), st.booleans(), st.integers(1, 60))
def test_text_read_in_pieces_gives_the_same_value(value, indent, is_ascii, size):
    text = json.dumps([value, value, value], indent=indent, ensure_ascii=is_ascii)
    assert repr(read_in_pieces(json.JSONDecoder(), text, size)) == repr(json.loads(text))


@seeded
@given(VALUES, st.integers(0, 10_000), st.sampled_from(["", *',:]}"\\x']), st.integers(1, 60))
def test_damaged_text_gives_the_same_error(value, place, damage, size):
    text = json.dumps([value, value, value])
    text = text[: place % len(text)] + damage + text[place % len(text) + 1 :]
    expected, found = outcome(json.loads, text), outcome(read_in_pieces, json.JSONDecoder(), text, size)
    assert found == expected or (expected == "refused" and isinstance(found, tuple))


@seeded
@given(VALUES, st.integers(16, 100))
def test_a_value_written_in_pieces_gives_the_same_text(value, size):
    whole = json.JSONEncoder(separators=(",", ":")).encode
    assert write_in_pieces(whole, [value, value], size) == whole([value, value])


@pytest.mark.parametrize("member", ["0", "[]", "19.90", '"\\u00e9"', '{"a":[[1,2],[3,"],["]]}'])
def test_a_large_event_goes_in_pieces_and_comes_back_whole(pauses, member):
    text = f"[{','.join([member] * (4 * PIECE_SIZE // len(member)))}]"
    pauses.clear()
    data = load_json(text)
    assert len(pauses) >= 8
    dispatched = Dispatched(Event("a", "event", "t", 1, "trace", data={"rows": data}), [Match("job")] * 3_000)
    pauses.clear()
    stored = encode(dispatched)
    assert len(pauses) >= 8 and text in stored
    assert decode_dispatched(stored) == dispatched


def test_the_collector_does_not_walk_large_data():
    rows = load_json(dump_json([{"tags": [[number]]} for number in range(PIECE_SIZE // 4)]))
    assert not any(gc.is_tracked(part) for row in rows for part in (rows, row, row["tags"], row["tags"][0]))


def test_deep_nesting_is_found_among_many_values():
    def nested(depth):
        return "[" + "[]," * PIECE_SIZE + "[" * (depth - 1) + "]" * depth

    assert len(parse_json(nested(100), Limits())) == PIECE_SIZE + 1
    for depth in (101, 100_000):
        with pytest.raises(LimitError):
            parse_json(nested(depth), Limits())


def test_masking_copies_only_what_holds_a_secret():
    value = {"clean": [[1], {"a": "b"}], "hunter2": ["my hunter2"]}
    hidden = masked(value, ["hunter2"])
    assert hidden == {"clean": value["clean"], "***": ["my ***"]} and hidden["clean"] is value["clean"]


def test_weighing_stops_at_the_bound():
    endless = [0]
    for _ in range(60):
        endless = [endless, endless]
    assert weight(endless) > PIECE_SIZE > weight({"a": [1, "text"]})
