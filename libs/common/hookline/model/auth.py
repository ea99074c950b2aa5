"""The `auth` setting of a request or a connection: how to log in to another system."""

from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from hookline.model.definition import Definition, pick_by_type
from hookline.model.fields import Template, is_templated
from hookline.model.ids import is_name

MOST_SIGNING_SECRETS = 5
_OWN_PARAMS = ("grant_type", "client_id", "client_secret", "scope", "refresh_token")


class BasicAuth(Definition):
    type: Literal["basic"]
    username: Template
    password: Template = Template("")


class OAuth2(Definition):
    type: Literal["oauth2"]
    token_url: Template
    client_id: Template
    client_secret: Template
    scope: Template = Template("")
    params: dict[str, Template] = Field(default={}, description="More fields for the token request, such as `audience`")
    client_auth: Literal["basic", "body"] = Field(default="basic", description="Where the client's id and secret go")
    refresh_token: Template | None = Field(default=None, description="The first one. On a connection only")

    @field_validator("params")
    @classmethod
    def _check_params(cls, params: dict[str, Template]) -> dict[str, Template]:
        if taken := [name for name in _OWN_PARAMS if name in params]:
            raise ValueError(f"may not have {taken[0]}, which Hookline sets from the other settings")
        return params


class StandardWebhooks(Definition):
    type: Literal["standard_webhooks"]
    secret: Template | Annotated[list[Template], Field(min_length=1, max_length=MOST_SIGNING_SECRETS)] = Field(
        description="The site data key that holds it, or a list of them"
    )

    @field_validator("secret", mode="before")
    @classmethod
    def _check_keys(cls, written: object) -> object:
        """People paste the secret itself here, so the fault does not quote it."""
        keys = written if isinstance(written, list) else [written]
        if not 1 <= len(keys) <= MOST_SIGNING_SECRETS:
            raise ValueError(f"must list 1 to {MOST_SIGNING_SECRETS} site data keys")
        if not all(isinstance(key, str) and (is_templated(key) or is_name(key)) for key in keys):
            raise ValueError("must be the name of a site data key, such as crm-key; save the value itself as site data")
        return written

    @property
    def keys(self) -> list[Template]:
        return self.secret if isinstance(self.secret, list) else [self.secret]


Auth = BasicAuth | OAuth2 | StandardWebhooks
_KINDS: dict[str, type[Definition]] = {"basic": BasicAuth, "oauth2": OAuth2, "standard_webhooks": StandardWebhooks}
_pick = pick_by_type("auth type", _KINDS)


def pick_auth(written: object, info: ValidationInfo) -> Auth | None:
    """A validator for `auth`, in a model that has `headers` before it."""
    if written is None:
        return None
    auth: Auth = _pick(written, info)
    if sets_authorization(auth) and "authorization" in map(str.lower, info.data.get("headers", ())):
        raise ValueError("give auth or an Authorization header, not both")
    return auth


def sets_authorization(auth: Auth | None) -> bool:
    return isinstance(auth, BasicAuth | OAuth2)
