import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.features.rows.json_rows import ArrayReader, NdjsonReader
from hookline.model.errors import LimitError, MalformedError
from hookline.model.limits import Limits
from hookline_gateway.imports.report import Failure, Report

VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(), st.lists)


class Trickle(io.StringIO):
    """Gives a few characters at a time, so that every token is cut somewhere."""

    def read(self, size):
        return super().read(min(size, 3))


def rows_of(kind, text, limits=None, file=io.StringIO):
    reader = kind(file(text, newline=""), limits or Limits())
    list(reader.survey())
    return list(reader.rows())


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=4), st.sampled_from([None, 2]))
def test_an_array_is_read_wherever_it_is_cut(rows, indent):
    assert [row.data for row in rows_of(ArrayReader, json.dumps(rows, indent=indent), file=Trickle)] == rows


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (ArrayReader, '[{"a": 1},\n\n1.5e3,\n{"a": NaN},\n{"a": 2}]'),
        (NdjsonReader, '{"a": 1}\r\n\r\n1.5e3\r\n{"a": \r\n{"a": 2}'),
    ],
)
def test_bad_rows_are_reported_at_their_lines(kind, text):
    rows = rows_of(kind, text)
    assert [(row.line, row.data) for row in rows] == [(1, {"a": 1}), (3, {}), (4, {}), (5, {"a": 2})]
    assert "must be a JSON object, not 1.5e3" in rows[1].fault
    assert "not valid JSON" in rows[2].fault


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        (ArrayReader, '{"a": 1}\n{"a": 2}', "x-ndjson"),
        (ArrayReader, '[{"a": 1},\n{"a": ', "line 2"),
        (ArrayReader, '[{"a": 1}\n{"a": 2}]', "Expecting ',' or ']' at line 2"),
        (ArrayReader, "[{}][{}]", "more follows"),
        (NdjsonReader, '[\n{"a": 1},\n{"a": 2}\n]', "application/json"),
    ],
)
def test_a_broken_file_is_refused(kind, text, cause):
    with pytest.raises(MalformedError, match=cause):
        rows_of(kind, text)


@pytest.mark.parametrize(
    ("kind", "text"),
    [(ArrayReader, '["' + "x" * 200_000), (ArrayReader, "[" * 200_000), (NdjsonReader, "x" * 200_000)],
    ids=["long element", "deep element", "long line"],
)
def test_a_row_has_limits(kind, text):
    with pytest.raises(LimitError, match="line 1"):
        rows_of(kind, text, Limits(max_body_bytes=100_000))


def test_a_report_counts_the_failures_that_it_has_no_room_for():
    report = Report(most_bytes=100_000)
    report.add_failures([Failure(row, row + 1, "bad\n") for row in range(1, 5_001)])
    answer = json.loads(b"".join(report.as_json()))
    report.close()
    assert [failure["row"] for failure in answer["failed"]] == list(range(1, 5_001 - answer["omitted"]))
    assert 1_000 < answer["omitted"] < 4_000
