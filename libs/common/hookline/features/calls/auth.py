"""Renders the `auth` of a request or of a connection."""

from msgspec import Struct

from hookline.adapters.http.tls import Tls
from hookline.adapters.http.webhooks import signing_key
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.features.calls.oauth import Credentials, basic_pair
from hookline.language.templates import Renderer
from hookline.model.auth import MOST_SIGNING_SECRETS, Auth, BasicAuth, OAuth2, StandardWebhooks
from hookline.model.error_codes import ErrorCode
from hookline.model.fields import show_credential_key
from hookline.model.masking import spellings


class SigningKeys:
    """A part of its own, since a test has only stand-ins for secrets."""

    def read(self, secret: str) -> bytes | None:
        return signing_key(secret)


class Login(Struct, frozen=True):
    authorization: str | None = None  # the header
    credentials: Credentials | None = None  # for a token, which each attempt adds
    signing_keys: tuple[bytes, ...] = ()


NO_LOGIN = Login()


class AuthRendering(Struct, frozen=True):
    context: ActionContext
    render: Renderer
    setting: str  # what errors call it
    tls: Tls | None = None

    async def login(self, auth: Auth) -> Login:
        match auth:
            case BasicAuth():
                return Login(authorization=await self._basic_header(auth))
            case OAuth2():
                return Login(credentials=await self._credentials(auth))
            case StandardWebhooks():
                return Login(signing_keys=tuple([key for name in auth.keys for key in await self._signing_keys(name)]))
        return NO_LOGIN

    async def _basic_header(self, auth: BasicAuth) -> str:
        setting = self.setting
        username = await self.render.line(f"{setting}.username", auth.username)
        password = (await self.render.text(f"{setting}.password", auth.password)).value
        if ":" in username.value:
            raise _invalid(f"{setting}.username may not hold a colon, which would start the password")
        if not (username.value or password):
            raise _invalid(f"{setting}.username and {setting}.password are both empty")
        pair = basic_pair(username.value, password)
        self.context.secrets += spellings([pair, password, username.value if username.secret else None])
        return f"Basic {pair}"

    async def _credentials(self, auth: OAuth2) -> Credentials:
        url = await self.render.url(f"{self.setting}.token_url", auth.token_url)
        if not url.value:
            raise _invalid(f"{self.setting}.token_url is empty")
        self.context.secrets += spellings(url.value) if url.secret else ()
        is_public = auth.client_auth == "body" and not auth.client_secret  # a client that was given no secret
        credentials = Credentials(
            self.context.tenant,
            url.value,
            await self._line("client_id", auth.client_id, is_required=True),
            await self._line("client_secret", auth.client_secret, is_required=not is_public),
            await self._line("scope", auth.scope),
            tuple([(name, await self._line(f"params.{name}", value)) for name, value in auth.params.items()]),
            auth.client_auth == "body",
            "" if auth.refresh_token is None else await self._line("refresh_token", auth.refresh_token, True),
            self.tls and self.tls._replace(keeps_system_roots=True),
        )
        self.context.secrets += spellings([credentials.client_secret, credentials.refresh_token, credentials.pair])
        return credentials

    async def _line(self, name: str, template: str, is_required: bool = False) -> str:
        value, secret = await self.render.line(f"{self.setting}.{name}", template)
        if is_required and not value:
            raise _invalid(f"{self.setting}.{name} is empty")
        self.context.secrets += spellings(value) if secret else ()
        return value

    async def _signing_keys(self, written: str) -> list[bytes]:
        """As on a trigger, the site data may be a list of secrets."""
        name = await self._line("secret", written, is_required=True)
        shown = f"{self.setting}.secret: the site data {show_credential_key(name)}"
        if (found := self.context.catalog.site_value(name)) is None:
            raise ActionError(f"{shown} does not exist", code=ErrorCode.NO_CREDENTIALS)
        secrets = found.value if isinstance(found.value, list) else [found.value]
        if not 1 <= len(secrets) <= MOST_SIGNING_SECRETS:
            raise _invalid(f"{shown} must hold 1 to {MOST_SIGNING_SECRETS} secrets")
        read = self.context.use(SigningKeys).read
        keys = [key for secret in secrets if isinstance(secret, str) and (key := read(secret))]
        if len(keys) < len(secrets):
            raise _invalid(f"{shown} must be Base64, with or without whsec_ before it")
        return keys


def _invalid(message: str) -> ActionError:
    return ActionError(message, code=ErrorCode.INVALID)
