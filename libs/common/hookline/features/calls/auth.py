"""A request's `auth` setting."""

from typing import Literal

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.features.calls.oauth import Credentials, basic_pair
from hookline.model.definition import Definition, pick_by_type
from hookline.model.error_codes import ErrorCode
from hookline.model.fields import Template
from hookline.model.masking import spellings


class BasicAuth(Definition):
    type: Literal["basic"]
    username: Template
    password: Template = Template("")

    async def header(self, context: ActionContext) -> str:
        username = await context.render.line("auth.username", self.username)
        password = (await context.render.text("auth.password", self.password)).value
        if ":" in username.value:
            raise ActionError(
                "auth.username may not hold a colon, which would start the password", code=ErrorCode.INVALID
            )
        if not (username.value or password):
            raise ActionError("auth.username and auth.password are both empty", code=ErrorCode.INVALID)
        pair = basic_pair(username.value, password)
        context.secrets += spellings([pair, password, username.value if username.secret else None])
        return f"Basic {pair}"


class OAuth2(Definition):
    type: Literal["oauth2"]
    token_url: Template
    client_id: Template
    client_secret: Template
    scope: Template = Template("")

    async def credentials(self, context: ActionContext) -> Credentials:
        required = {
            "token_url": await context.render.url("auth.token_url", self.token_url),
            "client_id": await context.render.line("auth.client_id", self.client_id),
            "client_secret": await context.render.line("auth.client_secret", self.client_secret),
        }
        for setting, rendered in required.items():
            if not rendered.value:
                raise ActionError(f"auth.{setting} is empty", code=ErrorCode.INVALID)
            if rendered.secret or setting == "client_secret":
                context.secrets += spellings(rendered.value)
        scope = await context.render.line("auth.scope", self.scope)
        values = {setting: rendered.value for setting, rendered in required.items()}
        credentials = Credentials(context.tenant, scope=scope.value, **values)
        context.secrets += spellings(credentials.token_request().headers["Authorization"].removeprefix("Basic "))
        return credentials


_KINDS: dict[str, type[Definition]] = {"basic": BasicAuth, "oauth2": OAuth2}
pick_auth = pick_by_type("auth type", _KINDS)
