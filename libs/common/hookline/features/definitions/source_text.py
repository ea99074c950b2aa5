"""A definition as the YAML that a person edits. Whatever changes such a text reads it again, to see what it says."""

import re
from collections.abc import Sequence

from hookline.language.documents import UnreadableError, build_roots, write_yaml, yaml_tokens
from hookline.model.job import without_annotations
from hookline.model.limits import Limits
from hookline.model.masking import masked
from hookline.model.values import Json, JsonObject, dump_json

_ACTIVE = re.compile(r"""(\bactive["']? *: *)(?:true|false)\b""", re.IGNORECASE)
_INACTIVE_LINE = "active: false"


def generated_text(kind: str, saved: JsonObject) -> str:
    """For a definition that has no text of its own. It leaves out the fields that the API adds."""
    settings = {name: value for name, value in without_annotations(saved).items() if value is not None}
    if settings.get("active") is True:
        del settings["active"]
    return write_yaml({"kind": kind, "name": settings["name"]} | settings)


def written_in(text: str, limits: Limits) -> JsonObject | None:
    """The settings of the one definition that the text holds; None if it holds anything else."""
    try:
        roots = list(build_roots(yaml_tokens(text), limits))
    except UnreadableError:
        return None
    return without_annotations(roots[0].value) if len(roots) == 1 and isinstance(roots[0].value, dict) else None


def with_active(text: str, active: bool, limits: Limits) -> str | None:
    """A job's text with `active` set, and all else as it was. None if its layout does not allow that."""
    try:
        [root] = build_roots(yaml_tokens(text), limits)
    except (UnreadableError, ValueError):
        return None
    written, lines = without_annotations(root.value), text.split("\n")
    if written.get("active", True) is active:
        return text
    at = root.line_of("active" if "active" in written else "name") - 1
    if "active" not in written:
        lines.insert(at + 1, " " * (len(lines[at]) - len(lines[at].lstrip())) + _INACTIVE_LINE)
    elif lines[at].strip() == _INACTIVE_LINE:
        del lines[at]
    else:
        lines[at] = _ACTIVE.sub(rf"\g<1>{dump_json(active)}", lines[at], count=1)
    changed = written_in(text := "\n".join(lines), limits)
    return text if changed and {"active": True} | changed == written | {"active": active} else None


def without_secrets(text: str, definition: Json, secrets: Sequence[str], limits: Limits) -> str | None:
    """The text with the secrets masked, as in comments. None if that would change what it says.

    A secret that the definition itself holds is left: it is stored and shown there all the same.
    """
    settings = dump_json(definition)
    hidden: str = masked(text, (secret for secret in secrets if dump_json(secret)[1:-1] not in settings))
    is_same = hidden == text or dump_json(written_in(hidden, limits)) == dump_json(written_in(text, limits))
    return hidden if is_same else None
