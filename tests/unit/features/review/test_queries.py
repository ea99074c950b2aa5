import pytest

from hookline.core.catalog.search import Neighbours
from hookline.features.installed.action_types import installed_action_types
from hookline.features.review import accept_job, warnings_for
from hookline.model.limits import Limits
from hookline.model.records import Entity

PERSON = Entity(name="person", unique=["email"], indexes=[["status", "joined"], ["data.member"]])


def advice(**query):
    source = {"type": "query", "entity": "person", **query}
    trigger = {"type": "schedule", "frequency": "ignore", "source": source}
    written = {"name": "j", "trigger": trigger, "actions": [{"name": "a", "type": "stop"}]}
    job = accept_job(written, installed_action_types(), Limits())
    found = warnings_for(job, Neighbours({}, {}, None, {}, {"person": PERSON}))
    return [warning.message for warning in found if warning.code == "unindexed_query"]


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"order": "-created_at"},
        {"order": ["-status", "name"]},
        {"order": "{{ 'name' }}"},
        {"entity": "other", "criteria": {"name": "a"}},
        {"criteria": {"id": "{{ 1 }}", "name": "a"}},
        {"criteria": {"email": {"in": ["a"]}}, "order": "name"},
        {"criteria": {"member": {"starts_with": "a"}}},
        {"criteria": {"$any": [{"member": 1}, {"status": "a"}]}},
        {"criteria": {"name": {"contains": "a"}, "published": True}},
        {"criteria": {"$not": {"name": "a"}}},
    ],
)
def test_a_query_that_has_an_index_or_can_have_none_passes(query):
    assert advice(**query) == []


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ({"criteria": {"joined": {"gt": 1}}}, "[joined]"),
        ({"criteria": {"age": {"lt": 9}, "city": "a"}}, "[city, age]"),
        ({"criteria": {"city": "a"}, "order": "-name"}, "[city, name]"),
        ({"criteria": {"email": {"starts_with": "a"}}}, "[email]"),
        ({"criteria": {"data.id": 1}}, "[data.id]"),
        ({"criteria": {"$any": [{"city": "a"}, {"zip": 1}]}}, "[city], [zip]"),
        ({"order": "name"}, "[name]"),
    ],
)
def test_the_warning_names_the_index(query, wanted):
    [message] = advice(**query)
    assert f"add {wanted} to" in message
