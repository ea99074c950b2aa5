"""The keys that events and subscriptions are filed under. They are stored, so how they are made must never change.

Criteria's equality is not transitive: 30 equals both "30" and "30.0", which differ. So a key is coarse, and is the same
for all three. Values with one key differ only if both are text, which their spellings tell without holding the text.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hookline.language.criteria import equality_key
from hookline.model.events import RECORD_PREFIX, Event
from hookline.model.ids import derived_id
from hookline.model.values import Json
from hookline.model.watching import Watch

SPELLING_WIDTH = 12
NOT_TEXT = "-" * SPELLING_WIDTH

_TIME_DIGITS = 12


class Filed(NamedTuple):
    key: str
    spellings: str


def filed_under(watch: Watch, values: Sequence[Json]) -> Filed:
    """`values` are text, numbers or booleans, one for each of the watch's paths."""
    key = derived_id(watch.event_type, *watch.paths, *map(equality_key, values))
    digests = (derived_id(value)[:SPELLING_WIDTH] if isinstance(value, str) else NOT_TEXT for value in values)
    return Filed(key, "".join(digests))


def first_place_at(accepted_ms: int) -> str:
    """How the place of an event that was accepted at this time begins."""
    return f"{max(accepted_ms, 0):0{_TIME_DIGITS}x}"


def accepted_at(place: str) -> int:
    return int(place[:_TIME_DIGITS], 16)


def awaitable_types(event: Event) -> list[str]:
    """One write may both update and publish a record. A web request and an operation cannot be awaited."""
    if event.change:
        return [RECORD_PREFIX + kind for kind in event.change.kinds]
    return [event.type] if event.trigger == "event" else []


def awaitable_data(event: Event) -> Json:
    """A record's change has the shape in which upstream sends one."""
    if (change := event.change) is None:
        return event.data
    return {
        "entity": change.entity,
        "id": change.record["id"],
        "data": change.record["data"],
        "previous": change.previous["data"] if change.previous else None,
        "import": change.imported,
    }
