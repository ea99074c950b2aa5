"""Makes up an event's data that meets a job's criteria, and has the fields that its templates read."""

import re
from collections.abc import Iterator

from hookline.model.values import Json, JsonObject, dump_json

MOST_FIELDS = 100
MOST_DEPTH = 10

_PATH = r"((?:\.[A-Za-z_]\w*\b(?!\())+)"  # up to a method's call
_READ_FROM_DATA = re.compile(rf"getData\(\){_PATH}")
_READ_FROM_ELEMENT = re.compile(rf"loopElement{_PATH}")
_EXAMPLES: dict[str, Json] = {
    "e?mail$": "ada@example.com",
    "url$": "https://example.com/",
    "(_at|date)$": "2030-01-01T09:00:00Z",
    "(amount|count|price|quantity|total)$": 1,
}


def data_for(job: JsonObject) -> JsonObject:
    data: JsonObject = {}
    for path, value in list(_fields(job))[:MOST_FIELDS]:
        _set_if_absent(data, path, value)
    return data


def _fields(job: JsonObject) -> Iterator[tuple[str, Json]]:
    """Of two values for one field, the first counts."""
    for condition in job.get("conditions", ()):
        yield from _meeting(condition.get("criteria"))
    for action in job["actions"]:
        for branch in action.get("branches", ())[:1]:
            yield from _meeting(branch.get("criteria"))
        if action["type"] == "loop" and isinstance(path := action["source"].get("body"), str) and path:
            element: JsonObject = {}
            for field, value in list(_read_by(_READ_FROM_ELEMENT, action))[:MOST_FIELDS]:
                _set_if_absent(element, field, value)
            yield path, [element or "example"]
    yield from _read_by(_READ_FROM_DATA, job)


def _read_by(pattern: re.Pattern[str], definition: Json) -> Iterator[tuple[str, Json]]:
    deepest_first = sorted(dict.fromkeys(pattern.findall(dump_json(definition))), key=lambda path: -path.count("."))
    return ((path[1:], _example(path)) for path in deepest_first)


def _example(field: str) -> Json:
    return next((value for name, value in _EXAMPLES.items() if re.search(name, field, re.IGNORECASE)), "example")


def _meeting(criteria: Json) -> Iterator[tuple[str, Json]]:
    for field, wanted in criteria.items() if isinstance(criteria, dict) else ():
        if field == "$any" and isinstance(wanted, list) and wanted:
            yield from _meeting(wanted[0])
        elif not field.startswith("$"):
            yield field, _value_meeting(field, wanted)


def _value_meeting(field: str, wanted: Json) -> Json:
    match wanted:
        case {"eq": value} | {"gte": value} | {"lte": value} | {"in": [value, *_]}:
            return value
        case {"gt": int(least) | float(least)}:
            return least + 1
        case {"lt": int(most) | float(most)}:
            return most - 1
        case {"contains": value} | {"starts_with": value} | {"ends_with": value}:
            return value if isinstance(value, str) else [value]
        case {"exists": False}:
            return None
    return _example(field) if isinstance(wanted, dict) else wanted


def _set_if_absent(data: JsonObject, path: str, value: Json) -> None:
    *parents, last = path.split(".", MOST_DEPTH)
    for parent in parents:
        if not isinstance(data := data.setdefault(parent, {}), dict):
            return
    data.setdefault(last, value)
