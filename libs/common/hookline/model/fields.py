"""The kinds of setting. Text is marked by its class, so that a job can be searched for templates and references."""

import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetCoreSchemaHandler,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, core_schema

from hookline.model.ids import NAME_PATTERN, is_name
from hookline.model.values import Json, dump_json


class MarkedText(str):
    __slots__ = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls._from_setting, json_schema_input_schema=core_schema.str_schema()
        )

    @classmethod
    def _from_setting(cls, written: object) -> Self:
        if not isinstance(written, str | int | float):
            raise ValueError("must be text (in YAML, put quotes around a value that starts with {{)")
        return cls(written if isinstance(written, str) else dump_json(written))


class Template(MarkedText):
    pass


class Expression(MarkedText):
    """Jinja without braces."""


class Reference(MarkedText):
    """The name of something that should exist when the job runs."""

    kind: ClassVar[str]


class ActionName(Reference):
    kind = "action"


class JobName(Reference):
    kind = "job"


class TemplateFileName(Reference):
    kind = "template file"


class EntityName(Reference):
    kind = "entity"


class OperationName(Reference):
    kind = "operation"


class AgentName(Reference):
    kind = "agent"


class ConnectionName(Reference):
    kind = "connection"


def is_templated(text: str) -> bool:
    return "{{" in text or "{%" in text


def check_name(name: str) -> str:
    if not is_name(name):
        raise ValueError(f"must be 1 to 100 letters, digits, '-', '_' or '.', not {name!r:.120}")
    return name


def _check_credential_key(written: object) -> str:
    if not isinstance(written, str) or not is_name(written):
        raise ValueError("must be the name of a site data key, such as crm-key; save the value itself as site data")
    return written


_NAME_SCHEMA = WithJsonSchema({"type": "string", "pattern": f"^{NAME_PATTERN}$"})
Name = Annotated[str, AfterValidator(check_name), _NAME_SCHEMA]

# The site data key that holds a credential. People paste the credential itself here, so its faults do not quote it.
CredentialKey = Annotated[str, BeforeValidator(_check_credential_key), _NAME_SCHEMA]

_PLAIN_WORDS = re.compile(r"(?!(?:sk|pk|rk|gsk|whsec)[-_])[a-z]{1,12}(?:[-_.][a-z]{1,12}){1,2}", re.IGNORECASE)


def show_credential_key(key: str) -> str:
    """The key as a message may show it.

    It is hidden unless it looks like a name, in case the credential itself was pasted. Two or three plain words, such
    as crm-api-key, are a name; four may be a passphrase.
    """
    is_plain = _PLAIN_WORDS.fullmatch(key) and (key.islower() or key.isupper())
    return repr(key) if is_plain else "of that name"


def mark_templates(value: Json) -> Json:
    if isinstance(value, str):
        return Template(value)
    if isinstance(value, list):
        return [mark_templates(item) for item in value]
    if isinstance(value, dict):
        return {key: mark_templates(item) for key, item in value.items()}
    return value


# A mapping or list whose strings are templates, or one template that renders JSON text.
ValueSetting = Annotated[Json, AfterValidator(mark_templates)]


class NumberTemplate(Template):
    """A template in a setting that takes a number. Its range is checked once it is rendered."""

    allowed: range


def whole_number(value: Json, allowed: range) -> int:
    if isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", value):
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or value not in allowed:
        raise ValueError(f"must be a whole number from {allowed.start:,} to {allowed[-1]:,}")
    return value


Number = Annotated[int | NumberTemplate, PlainSerializer(lambda number: number)]


def whole_or_template(written: object, allowed: range) -> int | NumberTemplate:
    if isinstance(written, str) and is_templated(written):
        template = NumberTemplate(written)
        template.allowed = allowed
        return template
    try:
        return whole_number(written, allowed)
    except ValueError as error:
        raise ValueError(f"{error}, not {written!r:.60}") from None


def within(low: int, high: int) -> PlainValidator:
    """For `Annotated[Number, within(10, 120)]`: a whole number in that range, or a template of one."""
    allowed = range(low, high + 1)
    return PlainValidator(lambda written: whole_or_template(written, allowed), json_schema_input_type=int | str)
