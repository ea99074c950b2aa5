"""A connection's own TLS settings. Sockets are pooled by their SSL context, so none is shared with another's."""

import ssl
import tempfile
from functools import partial
from typing import NamedTuple

from hookline.model.errors import MalformedError
from hookline.sharing.cache import FairCache
from hookline.sharing.heavy import run_heavy
from hookline.sharing.single_flight import SingleFlight

CONTEXTS_BYTES = 64 << 20
CONTEXT_BYTES = 32 << 10
SYSTEM_ROOTS_BYTES = 1 << 20


class Tls(NamedTuple):
    """`ca`, `cert` and `key` are PEM text, or empty."""

    tenant: str
    connection: str
    ca: str
    cert: str
    key: str
    keeps_system_roots: bool = False  # beside `ca`


class Contexts:
    def __init__(self) -> None:
        self._made = FairCache[Tls, ssl.SSLContext](CONTEXTS_BYTES)
        self._making = SingleFlight[Tls, ssl.SSLContext]()

    async def of(self, tls: Tls) -> ssl.SSLContext:
        return self._made.get(tls) or await self._making.run(tls, partial(self._make, tls))

    async def _make(self, tls: Tls) -> ssl.SSLContext:
        context = await run_heavy(_load, tls)
        size_bytes = CONTEXT_BYTES + 4 * len(tls.ca + tls.cert + tls.key)
        size_bytes += SYSTEM_ROOTS_BYTES if tls.keeps_system_roots or not tls.ca else 0
        self._made.put(tls.tenant, tls, context, size_bytes)
        return context


def _load(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cadata=_as_pem(tls.ca) if tls.ca else None)
    except (ssl.SSLError, ValueError):
        raise MalformedError("tls.ca holds no certificate in PEM form, with its line breaks") from None
    if tls.ca and tls.keeps_system_roots:
        context.load_default_certs()
    if tls.cert:
        with tempfile.NamedTemporaryFile("w", prefix="hookline-tls-") as pair:  # `ssl` takes them only from a file
            pair.write(f"{_as_pem(tls.cert)}\n{_as_pem(tls.key)}\n")
            pair.flush()
            try:
                context.load_cert_chain(pair.name, password=_refuse_passphrase)
            except ssl.SSLError as error:
                if error.reason == "KEY_VALUES_MISMATCH":
                    raise MalformedError("tls.key is not the key of tls.cert") from None
                raise MalformedError("tls.cert or tls.key is not in PEM form, with its line breaks") from None
    return context


def _as_pem(text: str) -> str:
    """PEM is ASCII. Anything else is a byte order mark, or in a comment such as a bundle has."""
    return text.encode("ascii", "ignore").decode()


def _refuse_passphrase() -> str:
    raise MalformedError("tls.key has a passphrase; save it without one, as secret site data")
