import random
from fnmatch import fnmatchcase

import pytest

from hookline.model.events import RecordChange
from hookline.model.triggers import EventTrigger, RecordTrigger, WebTrigger


def fits(pattern, event_type):
    return EventTrigger(type="event", event_type=pattern).fits(event_type)


@pytest.mark.parametrize(
    ("pattern", "event_type", "expected"),
    [
        ("order.paid", "order.paid", True),
        ("order.paid", "order.paid.late", False),
        ("order.paid", "Order.Paid", False),
        ("order.*", "order.paid.late", True),
        ("order.*", "orders", False),
        ("*.paid", "order.paid", True),
        ("ab*ba", "aba", False),
        ("a?[b]*", "a?[b]c", True),
        ("a?*", "ab", False),
        ("*", "hookline.batch.failed", False),
        ("hook*", "hookline.batch.failed", False),
        ("hookline.*", "hookline.batch.failed", True),
    ],
)
def test_only_a_star_is_a_wildcard_and_own_events_must_be_asked_for(pattern, event_type, expected):
    assert fits(pattern, event_type) is expected


def test_wildcards_agree_with_the_standard_library():
    chance = random.Random(1)
    for _ in range(5_000):
        pattern = "".join(chance.choices("ab*", k=chance.randint(1, 6)))
        event_type = "".join(chance.choices("ab", k=chance.randint(0, 7)))
        assert fits(pattern, event_type) == fnmatchcase(event_type, pattern), (pattern, event_type)


def test_many_wildcards_do_not_backtrack():
    assert not fits("a*" * 200 + "b", "a" * 10_000)


def change(*kinds, now=None, before=None, imported=False):
    record = {"entity": "person", "id": "1", "data": now or {}}
    return RecordChange(kinds, record, before and {"data": before}, imported)


def record_trigger(**settings):
    return RecordTrigger(**{"type": "record", "entity": "person", **settings})


def test_a_record_trigger_fits_its_entity_and_any_of_its_events():
    assert record_trigger(events=["published"]).fits(change("created", "published"))
    assert not record_trigger(events=["published"]).fits(change("created"))
    assert not record_trigger(entity="order").fits(change("created"))


@pytest.mark.parametrize(
    ("write", "starts"),
    [
        (change("updated", now={"vip": 1, "age": 2}, before={"vip": 1, "age": 1}), False),
        (change("updated", now={"vip": True}, before={"vip": 1}), True),
        (change("updated", now={"age": 1}, before={"vip": 1, "age": 1}), True),
        (change("updated", now={"vip": 1}), True),
        (change("updated", "published", now={"vip": 1}, before={"vip": 1}), True),
        (change("created", now={"age": 1}), True),
    ],
    ids=["another field", "1 to true", "removed", "no previous data", "published too", "created"],
)
def test_fields_hold_back_only_an_update_that_changed_none_of_them(write, starts):
    expected = None if starts else "none of the trigger's fields changed: vip"
    assert record_trigger(fields=["vip"]).reason_to_skip(write) == expected


def test_imports_can_be_left_out():
    assert record_trigger().reason_to_skip(change("created", imported=True)) is None
    assert "imports: false" in record_trigger(imports=False).reason_to_skip(change("created", imported=True))


def test_a_web_path_gives_its_parameters():
    trigger = WebTrigger(type="web", path="/orders/{id}/", methods=["get"])
    assert (trigger.shape, trigger.methods) == (("orders", None), ["GET"])
    assert trigger.parameters(["orders", "7"]) == {"id": "7"}
