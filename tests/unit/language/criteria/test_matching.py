import random

import pytest

from hookline.language.criteria import CriteriaError, Operator, holds, mismatch, parse_criteria

DATA = {
    "n": 30,
    "price": 0.1,
    "big": 9007199254740993,
    "text": "Hello",
    "digits": "30",
    "zip": "007",
    "yes": True,
    "none": None,
    "tags": ["a", "7", 2],
    "who": {"city": "Oslo", "pets": [{"kind": "cat"}]},
}
RECORD = {
    "id": "7",
    "published": True,
    "created_at": "2027-01-01T00:00:00.000000Z",
    "data": {"id": "inner", "seen": "2027-01-01T01:00:00+02:00", "born": "2000-02-29", "odd": "never"},
}
DATES = frozenset({"seen", "born", "odd", "absent"})

HOLDING = [
    {},
    '{"n": 30}',
    {"n": 30.0, "who.city": "Oslo", "who.pets.0.kind": "cat"},
    {"n": "30", "digits": 30, "zip": 7, "yes": "true", "price": "0.10", "big": "9007199254740993"},
    {"n": {"gt": 4, "lte": "30", "gte": "3e1"}, "digits": {"gt": "4"}, "text": {"gt": "Hallo", "lt": "a"}},
    {"text": {"in": ["x", "Hello"], "not_in": [], "contains": "ell", "starts_with": "He", "ends_with": "lo"}},
    {"tags": {"contains": 7}, "zip": {"starts_with": 0, "contains": 7}},
    {"tags": ["a", "7", 2.0], "who": {"eq": {"pets": [{"kind": "cat"}], "city": "Oslo"}}},
    {"none": {"exists": False}, "absent": None, "text.deeper": None, "n": {"exists": "true"}},
    {"absent": {"ne": "x", "not_in": ["x"], "in": [None]}},
    {"$any": [{"n": 1}, {"text": "Hello"}], "$not": {"absent": {"gt": 1}}},
]
FAILING = [
    {"zip": "7"},
    {"digits": "30.0"},
    {"n": " 30"},
    {"yes": 1},
    {"yes": "True"},
    {"none": ""},
    {"big": 9007199254740992},
    {"n": {"lt": 4}},
    {"text": {"gt": 4}},
    {"yes": {"gt": 0}},
    {"absent": {"lt": 1}},
    {"text": {"starts_with": "h"}},
    {"text": {"ends_with": "%"}},
    {"n": {"contains": 3}},
    {"who": {"contains": "city"}},
    {"tags": "a"},
    {"tags": ["a", 7, 2]},
    {"tags.9": {"exists": True}},
    {"$any": []},
    {"$not": {}},
]


@pytest.mark.parametrize("written", HOLDING)
def test_holds(written):
    assert mismatch(parse_criteria(written), DATA) is None


@pytest.mark.parametrize("written", FAILING)
def test_does_not_hold(written):
    assert mismatch(parse_criteria(written), DATA)
    assert mismatch(parse_criteria({"$not": written}), DATA) is None


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"id": 7, "data.id": "inner", "published": True, "data.published": None}, True),
        ({"created_at": "2027-01-01T01:00:00+01:00"}, True),
        ({"seen": {"lt": "2026-12-31T23:30:00Z", "in": ["2026-12-31 23:00"], "starts_with": "2027"}}, True),
        ({"data.seen": {"gte": "2027-01-01"}}, False),
        ({"born": "2000-02-29T00:00:00z", "absent": None}, True),
        ({"odd": {"gt": "2000-01-01"}}, False),
        ({"odd": {"ne": "2000-01-01"}}, True),
    ],
)
def test_records_and_dates(written, expected):
    assert (mismatch(parse_criteria(written), RECORD, is_record=True, date_fields=DATES) is None) is expected


@pytest.mark.parametrize("operation", [{"gt": "soon"}, {"eq": 2027}, {"in": ["2027-13-01"]}, {"lt": "2027-01-01x10"}])
def test_a_date_field_refuses_other_operands_even_where_they_are_not_reached(operation):
    criteria = parse_criteria({"id": "another", "seen": operation})
    with pytest.raises(CriteriaError, match="seen is a date"):
        mismatch(criteria, RECORD, is_record=True, date_fields=DATES)


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"text": "Hello", "n": {"gt": 100}}, "n is 30, but must be greater than 100"),
        ({"absent": {"exists": True}}, "absent is missing or null, but must exist"),
        ({"$not": {"n": 30}}, "what $not rules out holds for n"),
        (
            {"$any": [{"who": 1}, {"zip": {"in": ["a", 1]}}]},
            'no part of $any holds: who is a mapping, but must equal 1; zip is "007", but must be one of ["a", 1]',
        ),
    ],
)
def test_the_reason_names_the_field(written, reason):
    assert mismatch(parse_criteria(written), DATA) == reason


@pytest.mark.parametrize("subject", [None, "text", 3, []])
def test_data_that_is_no_mapping_has_no_fields(subject):
    assert mismatch(parse_criteria({"a.b": None}), subject) is None


def test_comparisons_are_total_and_agree_with_each_other():
    chance = random.Random(5)
    scalars = [0, 1, 1.0, -0.5, 10**30, 1e30, "", "1", "1.0", "1e999", "true", "a", "\0", "\ud800", "2027-01-01"]
    values = [*scalars, None, True, False, [], [1], ["1"], {}, {"a": 1}]
    for _ in range(3000):
        value, other, scalar = chance.choice(values), chance.choice(values), chance.choice(scalars)
        equal = holds(value, Operator.EQ, other)
        assert equal is holds(other, Operator.EQ, value) is holds(value, Operator.IN, [other])
        assert equal is holds([value], Operator.CONTAINS, other) is not holds(value, Operator.NE, other)
        assert not (holds(value, Operator.GT, scalar) and holds(value, Operator.LTE, scalar))
        assert holds(value, Operator.GTE, scalar) or not holds(value, Operator.EQ, scalar) or value is True
