"""Compares what happened with what a test expects.

A mapping needs only the keys that matter, and null stands for one that is missing. A list is whole, and in order.
"""

from collections.abc import Iterator
from typing import NamedTuple

from hookline.dry_runs.diffs import Absent, diff_lines, look_alike
from hookline.model.definition import unknown_choice
from hookline.model.errors import Fault
from hookline.model.values import Json, JsonObject, same_json, show_json

CONTAINS, EXACTLY = "$contains", "$exactly"

_ADDRESS_LISTS = ("to", "cc", "bcc", "reply_to", "attachments")
_IDENTIFYING_KEYS = ("job", "action", "method", "url", "to", "subject", "type", "entity", "id", "name", "status")


class Mismatch(NamedTuple):
    path: str
    message: str
    diff: list[str]


def matcher_faults(expected: Json, path: str) -> Iterator[Fault]:
    inner = (
        expected.items() if isinstance(expected, dict) else enumerate(expected) if isinstance(expected, list) else ()
    )
    for key, value in inner:
        if key in (CONTAINS, EXACTLY) and len(expected) > 1:
            yield Fault(f"{path}.{key}", "must be the only key of its mapping")
        elif key == CONTAINS and value in (None, "", []):
            yield Fault(f"{path}.{key}", "is empty, so it would always hold")
        elif str(key).startswith("$") and key not in (CONTAINS, EXACTLY):
            advice = f"; for data with such a key, use {EXACTLY}"
            yield Fault(f"{path}.{key}", unknown_choice("matcher", key, (CONTAINS, EXACTLY)) + advice)
        elif key != EXACTLY:
            yield from matcher_faults(value, f"{path}.{key}")


def mismatches(expect: JsonObject, actual: JsonObject) -> Iterator[Mismatch]:
    """Unless the test says otherwise, the job must run, and must not fail."""
    expect = _normalized(expect)
    if not actual["matched"] and expect.get("matched", True):
        yield Mismatch("expect.matched", f"the job did not run: {actual['reason']}", [])
        return
    error = actual.get("error")
    cause = f"; {error['action'] or 'it'} failed: {error['message']}" if error else ""
    if error and not expect.keys() & {"status", "error"}:
        yield Mismatch("expect", f"the job ended with an error, and the test does not expect one{cause}", [])
    for key, expected in expect.items():
        came = actual.get(key, Absent)
        for path, message, diff in _compared(expected, came, f"expect.{key}"):
            yield Mismatch(path, message + (cause if key == "status" else ""), diff)


def _normalized(expect: JsonObject) -> JsonObject:
    """Accepts shorthand: headers in any letter case, one address for a list of one, and a number for an id."""

    def meant(item: Json) -> Json:
        if isinstance(item, list):
            return list(map(meant, item))
        if CONTAINS in item:
            return {CONTAINS: meant(item[CONTAINS])}
        lists = {key: [item[key]] for key in _ADDRESS_LISTS if isinstance(item.get(key), str)}
        if isinstance(headers := item.get("headers"), dict):
            item = item | {"headers": {name.lower(): _as_text(value) for name, value in headers.items()}}
        item = _with_texts(_with_texts(item, "query"), "labels")
        return item | lists | {key: _as_text(item[key]) for key in ("id", "subject", "key") if key in item}

    parts = "requests", "mail", "writes", "emitted", "reply", "batches"
    return _with_texts(expect, "labels") | {key: meant(expect[key]) for key in parts if expect.get(key)}


def _with_texts(item: JsonObject, key: str) -> JsonObject:
    if not isinstance(values := item.get(key), dict):
        return item
    return item | {key: {name: _as_text(value) for name, value in values.items()}}


def _as_text(value: Json) -> Json:
    return str(value) if type(value) is int else value


def _compared(expected: Json, came: Json, path: str) -> Iterator[Mismatch]:
    if not (paths := list(_failing(expected, came, path))):
        return
    if isinstance(expected, list) and isinstance(came, list):
        if len(expected) == len(came):
            for index, pair in enumerate(zip(expected, came, strict=True)):
                yield from _compared(*pair, f"{path}.{index}")
        else:
            yield Mismatch(path, f"expected {len(expected):,}, but got {len(came):,}", _diff(expected, came))
    elif isinstance(expected, dict | list) or isinstance(came, dict | list) or "\n" in f"{expected}{came}":
        others = f" (and {len(paths) - 1:,} more)" if paths[1:] else ""
        yield Mismatch(paths[0], f"is not as expected{others}", _diff(expected, came))
    else:
        escaped = look_alike(str(expected), str(came))
        yield Mismatch(path, f"expected {_spelt(expected, escaped)}, but got {_spelt(came, escaped)}", [])


def _spelt(value: Json, escaped: bool) -> str:
    return "nothing" if value is Absent or value is None else f"{show_json(value, ensure_ascii=escaped):.300}"


def _diff(expected: Json, came: Json) -> list[str]:
    return diff_lines(expected, _cut_to(expected, came))


def _failing(expected: Json, came: Json, path: str) -> Iterator[str]:
    if isinstance(expected, dict) and CONTAINS in expected:
        if not _contains(came, expected[CONTAINS]):
            yield path
    elif isinstance(expected, dict) and EXACTLY in expected:
        if not same_json(expected[EXACTLY], came):
            yield path
    elif isinstance(expected, dict) and isinstance(came, dict):
        for key, item in expected.items():
            yield from _failing(item, came.get(key, Absent), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(came, list) and len(expected) == len(came):
        for index, pair in enumerate(zip(expected, came, strict=True)):
            yield from _failing(*pair, f"{path}.{index}")
    elif not same_json(expected, None if came is Absent else came):
        yield path


def _holds(expected: Json, came: Json) -> bool:
    return next(_failing(expected, came, ""), None) is None


def _contains(came: Json, sought: Json) -> bool:
    """Whether a text contains each of the parts, or a list has a member that matches each."""
    parts = sought if isinstance(sought, list) else [sought]
    if isinstance(came, str):
        return all(isinstance(text := _as_text(part), str) and text in came for part in parts)
    return isinstance(came, list) and all(any(_holds(part, member) for member in came) for part in parts)


def _cut_to(expected: Json, came: Json) -> Json:
    """The actual value without the keys that the test leaves out. Parts that match are shown as the test has them."""
    if _holds(expected, came):
        return expected
    if isinstance(expected, dict) and EXACTLY in expected and came is not Absent:
        return {EXACTLY: came}
    if isinstance(expected, dict) and isinstance(came, dict) and CONTAINS not in expected:
        cut = {key: _cut_to(item, came.get(key, Absent)) for key, item in expected.items()}
        # Where a key is missing, the others may show what it is really called.
        others = {key: came[key] for key in came if key not in expected} if Absent in cut.values() else {}
        return {key: item for key, item in cut.items() if item is not Absent} | others
    if isinstance(expected, list) and isinstance(came, list):
        extra = [_identifying_part(item) for item in came[len(expected) :]]
        return [*map(_cut_to, expected, came), *extra]
    return came


def _identifying_part(item: Json) -> Json:
    is_effect = isinstance(item, dict) and "job" in item
    return {key: item[key] for key in _IDENTIFYING_KEYS if key in item} if is_effect else item
