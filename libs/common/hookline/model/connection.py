"""A connection: where an outside system is, how to log in to it, and how much it takes."""

from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hookline.model.auth import Auth, pick_auth
from hookline.model.definition import Definition
from hookline.model.fields import Name, Template
from hookline.model.statuses import Statuses

MOST_SECONDS = 30 * 86_400


class Rate(Definition):
    limit: int = Field(ge=1, le=1_000_000)
    per_seconds: int = Field(ge=1, le=MOST_SECONDS)


class TlsSettings(Definition):
    ca: Template | None = Field(default=None, description="PEM: the certificates to trust, in place of the system's")
    cert: Template | None = Field(default=None, description="PEM: the client's certificate, and its chain")
    key: Template | None = Field(default=None, description="PEM: the client's private key, with no passphrase")

    @model_validator(mode="after")
    def _has_a_pair(self) -> Self:
        if (self.cert is None) != (self.key is None):
            raise ValueError("cert and key go together")
        return self


class Connection(Definition):
    kind: Literal["connection"] = "connection"
    name: Name
    description: str | None = None
    url: Template = Field(description="A request's `url` is appended to it")
    headers: dict[str, Template] = Field(default={}, description="For every request, whose own win")
    auth: Auth | None = Field(default=None, description="How to log in")
    tls: TlsSettings | None = None
    rate: Rate | None = Field(default=None, description="Requests that start, over all of the tenant's jobs")
    max_in_flight: int | None = Field(default=None, ge=1, le=10_000, description="Requests at once")
    unavailable: Statuses = Field(default="429,502,503,504", description='The statuses that mean "not now"')
    idempotent: bool = Field(default=False, description="Whether the system honours `Idempotency-Key`")
    hold_seconds: int = Field(default=86_400, ge=1, le=MOST_SECONDS, description="How long a call waits, at most")

    @field_validator("auth", mode="before")
    @classmethod
    def _pick_auth(cls, written: object, info: ValidationInfo) -> object:
        return pick_auth(written, info)

    @property
    def has_limits(self) -> bool:
        return bool(self.rate or self.max_in_flight)
