import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.features.rows.csv_rows import CsvReader
from hookline.features.rows.notation import Notation
from hookline.model.errors import LimitError, MalformedError
from hookline.model.limits import Limits

PERSON = {"properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}
PEOPLE = [{"name": "Ada", "age": 36}, {"name": "Bo", "age": 7}]
NUMBER, INTEGER = {"type": "number"}, {"type": "integer"}
DATE, DATE_TIME = {"type": "string", "format": "date"}, {"type": "string", "format": "date-time"}


def rows_of(text, schema=PERSON, limits=None, **notation):
    reader = CsvReader(io.StringIO(text, newline=""), limits or Limits(), schema, Notation(**notation))
    list(reader.survey())
    return list(reader.rows())


def read(text, schema=PERSON, **options):
    return [row.fault or row.data for row in rows_of(text, schema, **options)]


def cells(field, *texts, separator=";", **notation):
    lines = "".join(f'x{separator}"{text}"\n' for text in texts)
    rows = read(f"id{separator}v\n{lines}", {"properties": {"v": field}}, **notation)
    return [row if isinstance(row, str) else row["v"] for row in rows]


SAVED_FORMS = [
    "name,age\r\nAda,36\r\nBo,7",
    "name;age\rAda;36\rBo;7\r",
    "name\tage\nAda\t36\nBo\t7\n",
    "\n\nname,age\n\nAda,36\n,\n \nBo,7\n\n",
    "name,age\r\r\nAda,36\r\r\nBo,7\r\r\n",
    "sep=|\nname|age\nAda|36\nBo|7\n",
    "Our members\nname,age\nAda,36\nBo,7\n",
    "Members, March 2024\n\nname;age\nAda;36\nBo;7\n",
    'Members,\n"As of March, final",\n,\nname,age\nAda,36\nBo,7\n',
    ",name,age,,\n,Ada,36,,\n,Bo,7\n",
    'name, age\nAda, "36"\nBo, 7\n',
]


@pytest.mark.parametrize("text", [*SAVED_FORMS, "Exported by,Cy\nName,AGE \nAda,36\nBo,7\n"])
def test_a_saved_file_reads_as_a_clean_one(text):
    assert read(text) == PEOPLE


@pytest.mark.parametrize("text", SAVED_FORMS)
def test_without_a_schema_the_header_is_found_by_its_shape(text):
    assert read(text, None) == [{"name": "Ada", "age": "36"}, {"name": "Bo", "age": "7"}]


@pytest.mark.parametrize(
    ("text", "schema", "cause"),
    [
        ("Ada,36\nBo,7\n", PERSON, "found no header"),
        ("name|age\nAda|36\n", PERSON, "commas, semicolons or tabs"),
        ("kind,size\nname,3\n", PERSON, "line 1 or line 2"),
        ("name,age,Name\nAda,36,A\n", PERSON, "one field twice"),
        ('name,age\nAda,36\n"Bo,7\nCy,8\n', PERSON, "line 3 is not closed"),
        ("n\0a\0m\0e\0", PERSON, "UTF-16"),
        ("Ada,36\nBo,7\n", None, "looks like a value"),
        ("name|age\nAda|36\n", None, "sep="),
        ("a,b;c\nd,e;f\n", None, "two kinds of separator"),
        ("name\nLee, Bo\nKing, Ada\n", None, "single column"),
        ("Members, March\n\nname,age\nAda,36\n", None, "may be a title"),
        ("Members, March\nname,age,city\nAda,36,Rome\n", None, "2 names"),
    ],
)
def test_a_file_in_doubt_is_refused_with_the_cause(text, schema, cause):
    with pytest.raises(MalformedError, match=cause):
        read(text, schema)


def test_a_bad_row_is_reported_at_its_line_and_the_rest_are_read():
    text = 'name,age\n"A\nda",36\n\nBo,old\nCy\nDi,1,2\n"E"d,3\nname,age\nFay,\nTotal,42\n'
    rows = rows_of(text)
    assert [row.data for row in rows if not row.fault] == [{"name": "A\nda", "age": 36}, {"name": "Fay"}]
    causes = {5: "age: 'old'", 6: "row has 1", 7: "needs quotes", 8: "closing quote", 9: "repeats", 11: "totals"}
    assert {row.line: causes[row.line] in row.fault for row in rows if row.fault} == dict.fromkeys(causes, True)


def test_a_row_has_a_limit():
    with pytest.raises(LimitError, match="line 2"):
        read('name,age\n"' + "x\n" * 300, limits=Limits(max_body_bytes=500))


@pytest.mark.parametrize(
    ("field", "texts", "values"),
    [
        ({"type": "string"}, ["007", " a ", "true"], ["007", " a ", "true"]),
        (INTEGER, ["-3", " 12,0", "1 234", "1.234"], [-3, 12, 1234, 1234]),
        (NUMBER, ["1,234", "2,5", "1.234.567,8", "\u22120,125"], [1.234, 2.5, 1234567.8, -0.125]),
        (NUMBER, ["1,234", "2.5", "1'000", "1e3", ".5"], [1234, 2.5, 1000, 1000.0, 0.5]),
        ({"type": ["boolean", "null"]}, ["TRUE", "no", "1", "", "NULL"], [True, False, True, None, None]),
        ({"enum": [1, 2]}, ["2"], [2]),
        ({"anyOf": [{"type": "array"}, INTEGER]}, ["[1]", "2"], [[1], 2]),
        (DATE, ["2024-01-31", "1.2.2024", "2024/1/5 00:00"], ["2024-01-31", "2024-02-01", "2024-01-05"]),
        (DATE, ["01/02/2024", "12/31/2024"], ["2024-01-02", "2024-12-31"]),
        (DATE_TIME, ["31/1/2024 1:05 PM"], ["2024-01-31T13:05:00Z"]),
        (DATE_TIME, ["2024-01-31T10:00:00.5+0100"], ["2024-01-31T10:00:00.5+01:00"]),
    ],
)
def test_cells_take_the_type_of_their_field(field, texts, values):
    assert cells(field, *texts) == values


@pytest.mark.parametrize(
    ("field", "text", "cause"),
    [
        (NUMBER, "1.234", "?decimal="),
        (NUMBER, "NaN", "not a number"),
        (NUMBER, "1e999", "too large"),
        (NUMBER, "1,23,4", "not a number"),
        (INTEGER, "1,5", "not a whole number"),
        (INTEGER, "1.23457E+15", "dropped digits"),
        (INTEGER, "9" * 5_000, "not a whole number"),
        ({"type": "boolean"}, "maybe", "true or false"),
        ({"type": "array"}, "[1", "not valid JSON"),
        (DATE, "01/02/2024", "?dates="),
        (DATE, "2024-02-30", "not a date"),
        (DATE, "2024-01-31 10:00", "time of day"),
    ],
)
def test_a_cell_is_never_guessed(field, text, cause):
    assert cause in cells(field, text)[0]


def test_options_and_the_separator_settle_what_the_file_does_not():
    assert cells(NUMBER, "1.234", decimal="comma") == [1234]
    assert cells(DATE, "01/02/2024", dates="day-first") == ["2024-02-01"]
    assert cells(NUMBER, "1.234", separator=",") == [1.234]
    assert "?decimal=" in cells(NUMBER, "1,234", separator=",")[0]
    assert "?decimal=" in cells(NUMBER, "1.5", "1,5", "1.234")[2]


def test_headings_find_fields_through_references_and_dots():
    schema = {
        "$defs": {"home": {"properties": {"zip_code": INTEGER}}},
        "properties": {"home": {"$ref": "#/$defs/home"}},
    }
    assert read("Home.Zip Code,a.b\n10115,1\n", schema) == [{"home": {"zip_code": 10115}, "a.b": "1"}]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.text('ab,;\t"\r\n é').filter(str.strip), st.integers())), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_is_read_back(people, separator):
    file = io.StringIO(newline="")
    csv.writer(file, delimiter=separator).writerows([("name", "age"), *people])
    assert read(file.getvalue()) == [{"name": name, "age": age} for name, age in people]
