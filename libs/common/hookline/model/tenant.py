"""A tenant, and what it stores besides jobs."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from hookline.model.definition import Definition
from hookline.model.fields import Name
from hookline.model.values import Json

KeyScope = Literal["admin", "publish", "web", "read"]

# It names a folder of the file store, so it cannot start with a dot or a dash.
TenantName = Annotated[Name, Field(pattern=r"^[A-Za-z0-9_]")]


class TenantLimits(Definition):
    max_running: PositiveInt = 256
    events_per_second: PositiveInt = 10_000
    from_domains: list[str] | None = None


class Tenant(Definition):
    name: TenantName
    contact: str | None = Field(default=None, max_length=320)
    limits: TenantLimits = TenantLimits()


class SiteData(Definition):
    value: Json
    secret: bool = False
