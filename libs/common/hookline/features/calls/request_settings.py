"""The settings of an HTTP request."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from hookline.adapters.http.bodies import media_type
from hookline.features.calls.destination import RELATIVE_URL
from hookline.features.calls.form_fields import FormStyle
from hookline.features.calls.long_retries import LongRetries, Retries
from hookline.features.calls.message import MessageSettings
from hookline.features.calls.uploads import multipart_faults
from hookline.model.auth import Auth, OAuth2, pick_auth
from hookline.model.definition import nearest, refuse
from hookline.model.fields import ConnectionName, Number, Template, ValueSetting, is_templated, within
from hookline.model.levels import AUTH_SETTINGS, CONNECTIONS, LONG_RETRIES, REQUEST_SETTINGS, Feature
from hookline.model.statuses import parse_accept_status
from hookline.model.values import Json


class RequestSettings(MessageSettings):
    model_config = ConfigDict(
        json_schema_extra={"allOf": [{"if": {"not": {"required": ["connection"]}}, "then": {"required": ["url"]}}]}
    )

    method: Template = Field(default=Template("GET"), description="Such as GET or POST")
    connection: ConnectionName | None = Field(default=None, description="The system to call; `url` is then under its")
    url: Template = Field(default=Template(""), description="What to call. With a `connection`, it may be left out")
    query: ValueSetting = Field(default=None, description="Added to the URL's own")
    form: ValueSetting = Field(default=None, description="The body, sent as a form")
    form_style: FormStyle = Field(default="json", description="How `form` and `query` spell nesting")
    file: Template | None = Field(default=None, description="The name of a file, which is the body")
    multipart: ValueSetting = Field(default=None, description="The body, as parts: each is text, or `{file: NAME}`")
    timeout: Annotated[Number, within(10, 120)] = Field(default=60, description="Seconds for one attempt")
    retries: Retries = Field(default=0, description="Further attempts after a failure: 0 to 10, or `{for_seconds}`")
    accept_status: Template = Field(default=Template("2**"), description="Separated by commas; `*` is any digit")
    on_crash: Literal["repeat", "fail"] = Field(default="repeat", description="If the process dies mid-request")
    auth: Auth | None = Field(default=None, description="How to log in")

    @field_validator("auth", mode="before")
    @classmethod
    def _pick_auth(cls, written: object, info: ValidationInfo) -> object:
        if isinstance(auth := pick_auth(written, info), OAuth2) and auth.refresh_token is not None:
            refuse({"refresh_token": "is for a connection's auth only, which keeps the newest token for all jobs"})
        return auth

    @field_validator("accept_status")
    @classmethod
    def _check_statuses(cls, written: Template) -> Template:
        parse_accept_status(written)
        return written

    @field_validator("method")
    @classmethod
    def _check_method(cls, written: Template) -> Template:
        if not is_templated(written) and not (written.isascii() and written.isalpha()):
            raise ValueError(f"must be an HTTP method such as GET or POST, not {written!r:.60}")
        return written

    @field_validator("query", "form", "multipart")
    @classmethod
    def _check_fields(cls, written: Json) -> Json:
        if not isinstance(written, dict | None) and not (isinstance(written, str) and is_templated(written)):
            raise ValueError("must be a mapping of names to values")
        return written

    @field_validator("multipart")
    @classmethod
    def _check_parts(cls, written: Json) -> Json:
        if isinstance(written, dict) and (faults := dict(multipart_faults(written))):
            refuse(faults)
        return written

    @model_validator(mode="before")
    @classmethod
    def _needs_an_address(cls, written: object) -> object:
        """A `url` that is null is refused as missing would be, with the faults of the other settings."""
        if not isinstance(written, dict) or "url" in written or written.get("connection") is not None:
            return written
        is_misspelt = any(nearest(key, ("url", "connection")) for key in written if key not in cls.model_fields)
        return written if is_misspelt else written | {"url": None}

    @field_validator("url", mode="before")
    @classmethod
    def _require_url(cls, written: object) -> object:
        if written is None:
            raise ValueError("is required")
        return written

    @model_validator(mode="after")
    def _fits_its_connection(self) -> Self:
        if self.connection is None:
            return self
        faults = {
            f"headers.{name}": "may not be set with a connection" for name in self.headers if name.lower() == "host"
        }
        if self.auth:
            faults["auth"] = "may not be set with a connection; give the connection this auth"
        if self.url.strip() and not self.url.lstrip().startswith(("/", "?", "{{", "{%", "{#")):
            faults["url"] = RELATIVE_URL
        if faults:
            refuse(faults)
        return self

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self.require_one_of("body", "json_body", "form", "file", "multipart", optional=True)
        return self

    def request_needs(self) -> Iterator[Feature]:
        if isinstance(self.retries, LongRetries):
            yield LONG_RETRIES
        if "connection" in self.model_fields_set:
            yield CONNECTIONS
        if self.model_fields_set & {"file", "multipart", "form_style", "cookies"}:
            yield REQUEST_SETTINGS
        if self.auth and self.auth.model_fields_set & {"secret", "params", "client_auth", "refresh_token"}:
            yield AUTH_SETTINGS

    def content_type_mismatches(self, headers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """The Content-Type header's name and a warning, if it names another format than the body is sent in."""
        for name, value in headers.items():
            if name.lower() != "content-type":
                continue
            media = media_type(value)
            if self.form is not None and (media.is_multipart or media.is_json or media.is_xml):
                sent = "form is sent URL-encoded"
            elif self.json_body is not None and (media.is_multipart or media.is_form or media.is_xml):
                sent = "json is sent as JSON"
            elif self.multipart is not None and not media.is_multipart:
                sent = "multipart is sent in parts"
            elif self.body is not None and media.is_multipart and "boundary=" not in value.lower():
                sent = "body is sent with no boundary named"
            else:
                continue
            yield name, f"{sent}, which a server cannot read as {media.name:.100}; remove or change the Content-Type"
