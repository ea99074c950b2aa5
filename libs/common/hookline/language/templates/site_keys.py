"""Warns when a template reads a site data key that is not set, unless the template tests for the key."""

from jinja2 import nodes

from hookline.language.templates.render import WALKED_ITEMS_PER_STEP, current
from hookline.language.templates.usage import Call, Role, usage_of
from hookline.language.templates.warnings import LONGEST_QUOTED


def site_keys_of(tree: nodes.Template, is_expression: bool) -> dict[str | None, bool]:
    """Each key that the template reads, and whether it tests for it. None stands for those that it computes."""
    keys: dict[str | None, bool] = {}
    for access in usage_of(tree, is_expression).accesses:
        match access.steps:
            case ("get", Call((key, *_)), *_) if access.name == "siteData":
                keys[key] = keys.get(key, False) or access.role is Role.TESTED
    return keys


def declare_site_keys(keys: dict[str | None, bool]) -> None:
    """Tells the render which keys a template reads. The compiler puts this call at the template's start."""
    render = current.render
    render.spend(len(keys) / WALKED_ITEMS_PER_STEP)
    render.site_keys.update(keys)


def note_missing_site_data(key: object) -> None:
    """Warns of a key that is not set. Outside a render it does nothing."""
    if (render := getattr(current, "render", None)) is None:
        return
    is_literal = isinstance(key, str) and key in render.site_keys
    if render.site_keys.get(key if is_literal else None):
        return
    # A key that was computed may come from a secret, so it is given as the value.
    named = f"{str(key)[:LONGEST_QUOTED]!r}" if is_literal else "of that name"
    problem = f"there is no site data {named}, so it is null; set it, or test for it with `or` or `if`"
    render.warn(problem, None if is_literal else key)
