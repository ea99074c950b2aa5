"""Switching a job on or off in its text changes nothing else, or is refused."""

import pytest

from hookline.features.definitions.source_text import with_active
from hookline.model.limits import Limits


@pytest.mark.parametrize(
    ("text", "active", "switched"),
    [
        ("name: a  # why\nactions: []", False, "name: a  # why\nactive: false\nactions: []"),
        ("  name: a\n  actions: []", False, "  name: a\n  active: false\n  actions: []"),
        ("name: a\nactive: false\n", True, "name: a\n"),
        ("name: a\nactive: False  # active: false\n", True, "name: a\nactive: true  # active: false\n"),
        ('{"name": "a", "active": true}', False, '{"name": "a", "active": false}'),
        ("name: a\n", True, "name: a\n"),
        ("{name: a}", False, None),
        ("name:\n  a\n", False, None),
        ("{name: a, data: {active: true}, active: true}", False, None),
        ("name: a\nactive: &on true\nsynchronous: *on\n", False, None),
    ],
)
def test_only_active_changes(text, active, switched):
    assert with_active(text, active, Limits()) == switched
