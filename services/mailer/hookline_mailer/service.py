"""Puts the mailer together from the settings: a worker on the mail topic, and an SMTP server or a folder."""

import contextlib
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from hookline.core.worker.fair_worker import FairWorker
from hookline.core.worker.service import Service
from hookline.features.mail.addresses import AddressError, parse_address
from hookline.model.errors import HooklineError
from hookline.model.mail import Address
from hookline.model.topics import Topic
from hookline.runtime import Runtime
from hookline_mailer.attempt import AttemptBuilder
from hookline_mailer.delivery import Mailer
from hookline_mailer.smtp import PORTS, SmtpServer
from hookline_mailer.transport import Folder, Transport

DEFAULT_SENDER = Address("hookline@localhost", "Hookline")


def mailer(runtime: Runtime) -> Service:
    settings = runtime.settings
    url, sender = settings.smtp_url.get_secret_value(), _sender(settings.mail_from)
    if url.startswith("file:///"):
        folder = Folder(Path(url2pathname(urlsplit(url).path)))
        return Service([_worker(runtime, delivery(runtime, folder, sender))])
    server = SmtpServer(_checked_smtp_url(url), settings.smtp_ca_file, runtime.clock)
    return Service([_worker(runtime, delivery(runtime, server, sender))], [server.close_idle])


def delivery(runtime: Runtime, transport: Transport, sender: Address) -> Mailer:
    attempt_builder = AttemptBuilder(runtime.database, runtime.payloads, runtime.files, runtime.vault, runtime.catalogs)
    return Mailer(
        runtime.database,
        runtime.journal,
        runtime.payloads,
        runtime.heartbeats,
        runtime.telemetry,
        runtime.clock,
        runtime.settings,
        attempt_builder,
        transport,
        sender,
    )


def _worker(runtime: Runtime, mailer: Mailer) -> FairWorker:
    return runtime.worker(Topic.MAIL, lambda message, _: mailer.deliver(message))


def _checked_smtp_url(url: str) -> str:
    """The error never quotes the URL, which may hold a password."""
    if not url:
        raise HooklineError("HOOKLINE_SMTP_URL is not set")
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        has_more = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme in PORTS and parts.hostname and parts.port != 0 and not has_more:
            return url
    raise HooklineError(
        f"HOOKLINE_SMTP_URL must look like smtp://user:password@host:587, with one of {', '.join(PORTS)} in front "
        "and the user and password percent-encoded, or like file:///var/mail/hookline"
    )


def _sender(written: str) -> Address:
    try:
        return parse_address(written) if written else DEFAULT_SENDER
    except AddressError as error:
        raise HooklineError(f"HOOKLINE_MAIL_FROM is not a valid address: {error}") from None
