import pytest

from hookline.model.definition import parse_definition
from hookline.model.errors import InvalidError
from hookline.model.records import Entity


def date_fields(schema):
    return Entity.model_validate({"name": "e", "schema": schema}).date_fields


def test_date_fields_are_found_at_any_depth_and_behind_references():
    schema = {
        "$defs": {"moment": {"format": "date-time"}},
        "properties": {
            "born": {"anyOf": [{"type": "null"}, {"format": "date"}]},
            "visit": {"properties": {"at": {"$ref": "#/$defs/moment"}}},
            "email": {"format": "email"},
        },
    }
    assert date_fields(schema) == {"born", "visit.at"}


def test_a_schema_that_refers_to_itself_has_an_end():
    schema = {"properties": {"on": {"format": "date"}, "left": {"$ref": "#"}, "right": {"$ref": "#"}}}
    assert {"on", "left.on", "right.left.on"} <= date_fields(schema)


@pytest.mark.parametrize(
    ("indexes", "path", "told"),
    [
        (["status"], "indexes.0", "must be a list of fields"),
        ([[]], "indexes.0", "1 to 4"),
        ([list("abcde")], "indexes.0", "1 to 4"),
        ([["a", "b..c"]], "indexes.0.1", "is not a field"),
        ([["a", "-b"]], "indexes.0.1", "both directions"),
        ([["a", "a"]], "indexes.0.1", "twice"),
        ([["a"], ["a"]], "indexes.1", "twice"),
        ([[name] for name in "abcdefghi"], "indexes", "at most 8"),
    ],
)
def test_a_bad_index_is_refused(indexes, path, told):
    with pytest.raises(InvalidError) as refusal:
        parse_definition(Entity, {"name": "e", "indexes": indexes})
    [fault] = refusal.value.faults
    assert (fault.path, told in fault.message) == (path, True)
