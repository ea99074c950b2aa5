"""How a definition in a file differs from the one on the server."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from hookline.language.documents.writing import write_yaml
from hookline.model.kinds import SITE_DATA, TEMPLATE
from hookline.model.values import MASK, Json, dump_json, load_json
from hookline_cli.definitions.accepting import Accepted, api_path
from hookline_cli.definitions.checking import Item
from hookline_cli.definitions.stored import Stored

CONTEXT_LINES = 2


def difference(stored: Stored, item: Item) -> list[str] | None:
    """The lines of a diff; None if saving the item would change nothing."""
    old, new = stored.accepted(item.kind, item.name), item.accepted
    if item.kind is TEMPLATE:
        return None if old.body == new.body else list(_diff(old.body, new.body))
    if item.kind is SITE_DATA and (old.body["secret"] or new.body["secret"]):
        if stored.client.post(f"{api_path(SITE_DATA, item.name)}/compare", new.body)["same"]:
            return None
        if old.body["secret"] == new.body["secret"]:
            return [f"- value: {MASK}", f"+ value: {MASK}"]
        before, after = (f"value: {MASK}\nsecret: {dump_json(each.body['secret'])}" for each in (old, new))
        return list(_diff(before, after))
    before, after = _settings(old), _settings(new)
    return None if before == after else list(_diff(_as_yaml(before), _as_yaml(after)))


def _settings(accepted: Accepted) -> str:
    """The settings as JSON, without those at their default, so that spelling out a default is no difference."""
    return dump_json(accepted.parsed.model_dump(exclude_defaults=True) if accepted.parsed else accepted.body)


def _as_yaml(settings: str) -> str:
    return write_yaml(_names_first(load_json(settings))).removesuffix("\n")


def _names_first(value: Json) -> Json:
    if isinstance(value, dict):
        leading = ("name", "type") if "name" in value and "type" in value else ()
        return {key: _names_first(value[key]) for key in dict.fromkeys((*leading, *value))}
    return [_names_first(item) for item in value] if isinstance(value, list) else value


def _diff(before: str, after: str) -> Iterator[str]:
    """The lines of a diff. Each hunk is headed by the name of the action that it starts in."""
    old, new = before.split("\n"), after.split("\n")
    for number, group in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES)):
        if number or group[0][1]:
            yield f"@ {_action_around(old, group[0][1])}".rstrip()
        for tag, old_start, old_stop, new_start, new_stop in group:
            yield from (f"{' ' if tag == 'equal' else '-'} {line}" for line in old[old_start:old_stop])
            yield from (f"+ {line}" for line in new[new_start:new_stop] if tag != "equal")


def _action_around(lines: list[str], index: int) -> str:
    least = len(lines[index]) - len(lines[index].lstrip())
    for line in reversed(lines[:index]):
        if line and (indent := len(line) - len(line.lstrip())) < least:
            if line.startswith("- name: ", indent):
                return line[indent:].removeprefix("- name: ")
            least = indent
    return ""
