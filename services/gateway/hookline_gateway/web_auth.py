"""A web trigger's `auth`."""

from hookline.catalog.catalog import Catalog
from hookline.model.triggers import HmacAuth, PlainAuth, WebAuth
from hookline_gateway.keyring import ForbiddenError, Keyring, UnauthorizedError
from hookline_gateway.signatures import SignatureError, verify_github, verify_hmac

_CREDENTIALS = frozenset(
    {"authorization", "proxy-authorization", "cookie", "x-api-key", "x-hub-signature", "x-hub-signature-256"}
)


async def check_key(keyring: Keyring, catalog: Catalog, headers: dict[str, str]) -> str:
    """Returns the key's name."""
    key = await keyring.identify(headers.get("authorization"))
    if key is None or key.tenant != catalog.name:
        raise UnauthorizedError("the key in the Authorization header is not one of this tenant's")
    if key.scope == "read":
        raise ForbiddenError("the key's scope is read, and a web job needs web, publish or admin")
    return key.name


def check_signature(auth: WebAuth, catalog: Catalog, headers: dict[str, str], body: bytes) -> None:
    if isinstance(auth, PlainAuth):
        return
    if (found := catalog.site_value(auth.secret)) is None:
        raise SignatureError(f"the signature cannot be checked: there is no site data {auth.secret!r}")
    values = found.value if isinstance(found.value, list) else [found.value]
    secrets = [str(value) for value in values if type(value) in (str, int)]
    if isinstance(auth, HmacAuth):
        verify_hmac(secrets, headers, body, header=auth.header, prefix=auth.prefix, encoding=auth.encoding)
    else:
        verify_github(secrets, headers, body)


def without_credentials(auth: WebAuth, headers: dict[str, str]) -> dict[str, str]:
    signature = auth.header.lower() if isinstance(auth, HmacAuth) else None
    return {name: value for name, value in headers.items() if name not in _CREDENTIALS and name != signature}
