"""Sends through the SMTP server of HOOKLINE_SMTP_URL, on connections that stay open between mails."""

import contextlib
import ssl
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from aiosmtplib import SMTP, SMTPException, SMTPRecipientRefused, SMTPResponseException, SMTPSenderRefused, SMTPStatus

from hookline.adapters.clock import Clock
from hookline.model.errors import HooklineError
from hookline.model.mail import MessageStatus, Outcome
from hookline_mailer.transport import SENT, Envelope, OutageError

PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465, "smtp+plain": 25}
REPLY_TIMEOUT_S = 30
DATA_TIMEOUT_S = 600  # RFC 5321, 4.5.3.2.6: giving up on the last reply too early sends the mail twice
QUIT_TIMEOUT_S = 1
KEEP_IDLE_MS = 20_000

_NO_UTF8 = "the SMTP server takes no address beyond ASCII: it lacks SMTPUTF8"


class _ConnectionClosedError(Exception):
    """The server closed this connection before it took any of the mail, so another connection may be tried."""


class SmtpServer:
    """Opens as many connections as there are callers at once."""

    def __init__(self, url: str, ca_file: Path | None, clock: Clock) -> None:
        self._url = urlsplit(url)
        self._clock = clock
        self._idle: list[tuple[SMTP, int]] = []  # each with the time of its last use, oldest first
        self._is_closing = False
        try:
            self._tls = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise HooklineError(f"HOOKLINE_SMTP_CA_FILE cannot be read: {error.strerror}") from None

    async def send(self, envelope: Envelope) -> dict[str, Outcome]:
        if self._idle:
            with contextlib.suppress(_ConnectionClosedError):
                return await self._send_on(self._idle.pop()[0], envelope)
        try:
            return await self._send_on(await self._connect(), envelope)
        except _ConnectionClosedError as error:
            raise OutageError(str(error), _smtp_code(error.__cause__)) from error

    async def close_idle(self) -> None:
        """Runs until it is cancelled, and closes them all then."""
        try:
            while True:
                await self._clock.sleep_until(self._clock.now_ms() + KEEP_IDLE_MS // 4)
                while self._idle and self._idle[0][1] < self._clock.now_ms() - KEEP_IDLE_MS:
                    await _quit(self._idle.pop(0)[0])
        finally:
            self._is_closing = True
            while self._idle:
                await _quit(self._idle.pop()[0])

    async def _connect(self) -> SMTP:
        """Any failure here, even a refused login, is an outage: the mail stays queued until the operator mends it."""
        url = self._url
        connection = SMTP(
            hostname=url.hostname,
            port=url.port or PORTS[url.scheme],
            username=unquote(url.username) if url.username else None,
            password=unquote(url.password or ""),
            use_tls=url.scheme == "smtps",
            start_tls=requires_starttls(url),
            tls_context=self._tls,
            timeout=REPLY_TIMEOUT_S,
        )
        try:
            await connection.connect()
        except (SMTPException, OSError) as error:
            raise OutageError(f"no connection to the SMTP server: {_reason(error)}", _smtp_code(error)) from error
        return connection

    async def _send_on(self, connection: SMTP, envelope: Envelope) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        is_reusable = False
        try:
            await _send_mail(connection, envelope, outcomes)
            rest, is_reusable = SENT, True
        except SMTPResponseException as error:
            rest = _refusal(error)
        except (SMTPException, OSError) as error:
            rest = Outcome(MessageStatus.QUEUED, f"the connection to the SMTP server broke: {_reason(error)}")
        finally:
            if is_reusable and not self._is_closing:
                self._idle.append((connection, self._clock.now_ms()))
            else:
                await _quit(connection)
        return dict.fromkeys(envelope.recipients, rest) | outcomes


def requires_starttls(url: SplitResult) -> bool | None:
    """None means STARTTLS if the server offers it. With `smtp://`, a login to another machine requires it."""
    if url.scheme != "smtp":
        return url.scheme == "smtp+starttls"
    return True if url.username and not _is_loopback(url.hostname or "") else None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _send_mail(connection: SMTP, envelope: Envelope, refused: dict[str, Outcome]) -> None:
    """Sends the mail. Refusals are added to `refused` as they come, so that a later failure does not lose them."""
    has_utf8 = await _begin(connection, envelope)
    for recipient in envelope.recipients:
        if not has_utf8 and not recipient.isascii():
            refused[recipient] = Outcome(MessageStatus.FAILED, _NO_UTF8)
            continue
        try:
            await connection.rcpt(recipient, encoding="utf-8")
        except SMTPRecipientRefused as error:
            refused[recipient] = _refusal(error)
    if len(refused) < len(envelope.recipients):
        await connection.data((has_utf8 and envelope.utf8_content) or envelope.content, timeout=DATA_TIMEOUT_S)
    else:
        await connection.rset()


async def _begin(connection: SMTP, envelope: Envelope) -> bool:
    """Sends EHLO and MAIL FROM. Returns whether the recipients' addresses may be beyond ASCII."""
    try:
        if connection.is_ehlo_or_helo_needed:  # extensions are known only after it
            await connection.ehlo()
        has_utf8 = envelope.utf8_content is not None and connection.supports_extension("smtputf8")
        options = ["SMTPUTF8", "BODY=8BITMIME"] if has_utf8 else []
        if not has_utf8 and not envelope.sender.isascii():
            raise SMTPSenderRefused(SMTPStatus.mailbox_name_invalid, _NO_UTF8, envelope.sender)
        if connection.supports_extension("size"):
            options.append(f"SIZE={len(envelope.content)}")
        await connection.mail(envelope.sender, options=options, encoding="utf-8")
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPSenderRefused) and error.code != SMTPStatus.domain_unavailable:
            raise
        raise _ConnectionClosedError(f"the SMTP server closed the connection: {_reason(error)}") from error
    return has_utf8


def _refusal(error: SMTPResponseException) -> Outcome:
    status = MessageStatus.FAILED if 500 <= error.code <= 599 else MessageStatus.QUEUED
    return Outcome(status, _reason(error), _smtp_code(error))


def _smtp_code(error: BaseException | None) -> int | None:
    return int(error.code) if isinstance(error, SMTPResponseException) and 400 <= error.code <= 599 else None


def _reason(error: Exception) -> str:
    said = f"{error.code} {error.message}" if isinstance(error, SMTPResponseException) else str(error)
    return " ".join(said.split()) or type(error).__name__


async def _quit(connection: SMTP) -> None:
    with contextlib.suppress(SMTPException, OSError), contextlib.closing(connection):
        await connection.quit(timeout=QUIT_TIMEOUT_S)
