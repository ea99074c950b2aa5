"""What starts a job."""

import re
from functools import cached_property
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from hookline.model.definition import Definition, pick_by_type
from hookline.model.events import OWN_PREFIX, RECORD_PREFIX, Change, RecordChange
from hookline.model.fields import CredentialKey, Name, OperationName, Template, check_name
from hookline.model.schedule import ScheduleTrigger

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
When = Literal["before", "after"]

_PARAMETER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")


class JobTrigger(Definition):
    type: Literal["job"]


class EventTrigger(Definition):
    type: Literal["event"]
    event_type: str = Field(min_length=1, max_length=500, description="`*` stands for any text")

    def fits(self, event_type: str) -> bool:
        for prefix in (OWN_PREFIX, RECORD_PREFIX):  # only a pattern that asks for these gets them
            if event_type.startswith(prefix) and not self.event_type.startswith(prefix):
                return False
        first, *rest = self.event_type.split("*")
        if not rest:
            return event_type == first
        # Scanned by hand: as a regular expression, many wildcards would backtrack for ages.
        position = len(first) if event_type.startswith(first) else -1
        for piece in rest[:-1]:
            if position < 0 or (position := event_type.find(piece, position)) < 0:
                return False
            position += len(piece)
        return position >= 0 and event_type.endswith(rest[-1], position)


class RecordTrigger(Definition):
    type: Literal["record"]
    entity: Name = Field(description="Whose records; it may be upstream's, and need not be declared")
    events: list[Change] = Field(
        default=list(get_args(Change)), min_length=1, description="The changes that start the job"
    )
    fields: list[str] = Field(default=[], description="An update counts only if one of these changed")
    when: When = Field(default="after", description="`before` lets the job decide on the write")
    imports: bool = Field(default=True, description="Whether imported records count")

    def fits(self, change: RecordChange) -> bool:
        return change.entity == self.entity and any(kind in self.events for kind in change.kinds)

    def reason_to_skip(self, change: RecordChange) -> str | None:
        """Why a change that fits the trigger still starts no batch, or None if it starts one."""
        if change.imported and not self.imports:
            return "the record was imported, and the trigger has imports: false"
        only_updated = [kind for kind in change.kinds if kind in self.events] == ["updated"]
        if only_updated and self.fields and set(self.fields).isdisjoint(change.changed_fields()):
            return f"none of the trigger's fields changed: {', '.join(self.fields)}"
        return None


class OperationTrigger(Definition):
    type: Literal["operation"]
    name: Annotated[OperationName, AfterValidator(check_name)]
    when: When = Field(default="after", description="`before` lets the job decide on the operation")


class PlainAuth(Definition):
    type: Literal["api_key", "none"]


class SignedAuth(Definition):
    type: Literal["github", "standard_webhooks", "stripe", "slack"]
    secret: CredentialKey = Field(description="The site data key that holds it")


class HmacAuth(Definition):
    type: Literal["hmac"]
    secret: CredentialKey = Field(description="The site data key that holds it")
    header: str = Field(default="X-Signature", pattern=r"^[A-Za-z0-9_-]+$")
    prefix: str = ""
    encoding: Literal["hex", "base64"] = "hex"


WebAuth = PlainAuth | SignedAuth | HmacAuth


def _by_tag(*kinds: type[Definition]) -> dict[str, type[Definition]]:
    return {tag: kind for kind in kinds for tag in get_args(kind.model_fields["type"].annotation)}


class WebTrigger(Definition):
    type: Literal["web"]
    path: str = Field(max_length=500, description="Below /web/{tenant}/, such as orders/{id}")
    methods: list[Method] = Field(default=["POST"], min_length=1, description="The HTTP methods that it answers")
    auth: WebAuth = PlainAuth(type="api_key")
    dedupe: Template | None = Field(default=None, description="Requests with the same key start one batch")
    status: Literal[200, 201, 202, 204] = Field(default=202, description="What an asynchronous job answers with")
    binary: bool = Field(default=False, description="Save the body as a file, whose record is the event's data")
    charset: str | None = Field(default=None, max_length=60, description="For senders whose Content-Type names none")

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        segments = path.strip("/").split("/")
        for segment in segments:
            if not _PARAMETER.fullmatch(segment) and not (segment.strip(".") and re.fullmatch(r"[^{}?#\s]+", segment)):
                raise ValueError(f"each segment must be plain text or a whole {{name}}, not {segment!r}")
            if _PARAMETER.fullmatch(segment) and segments.count(segment) > 1:
                raise ValueError(f"has {segment} twice")
        return "/".join(segments)

    @field_validator("methods", mode="before")
    @classmethod
    def _in_upper_case(cls, methods: object) -> object:
        return [str(method).upper() for method in methods] if isinstance(methods, list) else methods

    @field_validator("auth", mode="before", json_schema_input_type=WebAuth | Literal["api_key", "none"])
    @classmethod
    def _pick_auth(cls, auth: object, info: ValidationInfo) -> object:
        pick = pick_by_type("auth type", _by_tag(*get_args(WebAuth)))
        return pick({"type": auth} if isinstance(auth, str) else auth, info)

    @cached_property
    def shape(self) -> tuple[str | None, ...]:
        """The path's segments, with None for each parameter."""
        return tuple(None if segment.startswith("{") else segment for segment in self.path.split("/"))

    def parameters(self, segments: list[str]) -> dict[str, str]:
        written = self.path.split("/")
        return {name[1:-1]: value for name, value in zip(written, segments, strict=True) if name.startswith("{")}


AnyTrigger = JobTrigger | EventTrigger | RecordTrigger | OperationTrigger | WebTrigger | ScheduleTrigger
Trigger = Annotated[AnyTrigger, BeforeValidator(pick_by_type("trigger type", _by_tag(*get_args(AnyTrigger))))]
