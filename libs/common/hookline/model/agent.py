"""An agent of the tenant's library: a model, how to reach it, and what to tell it."""

from typing import Literal

from pydantic import Field

from hookline.model.definition import Definition
from hookline.model.fields import CredentialKey, Name
from hookline.model.values import JsonObject


class Agent(Definition):
    kind: Literal["agent"] = "agent"
    name: Name
    description: str | None = None
    provider: Literal["openai", "anthropic"]
    model: str = Field(min_length=1, max_length=500)
    base_url: str | None = None
    api_key: CredentialKey | None = Field(default=None, description="The site data key that holds it")
    instructions: str | None = None
    output_schema: JsonObject | None = None
    escalate: bool = False
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
