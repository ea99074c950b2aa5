"""Spells a mapping as the fields of a query or a form."""

from collections.abc import Iterator
from typing import Literal
from urllib.parse import quote, unquote_plus, urlencode

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.language.templates import Rendered
from hookline.model.error_codes import ErrorCode
from hookline.model.limits import Limits
from hookline.model.numbers import number_text
from hookline.model.slicing import giving_way
from hookline.model.values import Json, JsonObject, dump_json
from hookline.sharing.heavy import run_on

FormStyle = Literal["json", "brackets"]


async def render_mapping(context: ActionContext, setting: str, written: Json) -> Rendered[JsonObject]:
    fields, secret = await context.render.value(setting, written)
    if not isinstance(fields, dict):
        raise ActionError(f"{setting} must render to a mapping of names to values", code=ErrorCode.INVALID)
    return Rendered(fields, secret)


async def render_fields(context: ActionContext, setting: str, written: Json, style: FormStyle) -> Rendered[str]:
    fields, secret = await render_mapping(context, setting, written)
    return Rendered(await run_on(fields, _encoded, fields, style, context.limits), secret)


def with_query(url: str, query: str) -> str:
    if not query:
        return url
    base = url.partition("#")[0]
    return base + ("" if base.endswith(("?", "&")) else "&" if "?" in base else "?") + query


def with_fields_replaced(url: str, fields: JsonObject, style: FormStyle, limits: Limits) -> str:
    """The URL's other fields stay as they are spelt."""
    base, _, query = url.partition("#")[0].partition("?")
    replaced = {*fields, *(name for name, _ in _pairs(fields, style))}
    kept = [field for field in query.split("&") if field and _name_of(field) not in replaced]
    return with_query(with_query(base, "&".join(kept)), _encoded(fields, style, limits))


def with_missing_fields(url: str, query: str) -> str:
    present = {_name_of(field) for field in url.partition("?")[2].split("&")}
    return with_query(url, "&".join(field for field in query.split("&") if _name_of(field) not in present))


def _name_of(field: str) -> str:
    return unquote_plus(field.partition("=")[0])


def field_text(value: Json) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return number_text(value) if isinstance(value, float) else dump_json(value)


def _encoded(fields: JsonObject, style: FormStyle, limits: Limits) -> str:
    pairs, names_length = [], 0
    for name, value in giving_way(_pairs(fields, style)):
        if (names_length := names_length + len(name)) > limits.max_template_bytes:  # a list repeats its name
            raise limits.exceeded("max_template_bytes", "the length of the fields' names")
        pairs.append(urlencode([(name, field_text(value))], quote_via=quote, errors="backslashreplace"))
    return "&".join(pairs)


def _pairs(fields: JsonObject, style: FormStyle) -> Iterator[tuple[str, Json]]:
    for name, value in fields.items():
        if style == "brackets":
            yield from _in_brackets(name, value)
        else:
            yield from ((name, item) for item in (value if isinstance(value, list) else [value]))


def _in_brackets(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict | list):
        yield name, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _in_brackets(f"{name}[{key}]", item)
