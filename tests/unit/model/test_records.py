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
