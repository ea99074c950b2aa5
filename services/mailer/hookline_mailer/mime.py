"""Encodes a mail as a MIME message."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr

from hookline.features.mail.addresses import show_address
from hookline.model.mail import Address, Attachment, Mail
from hookline.model.slicing import giving_way
from hookline_mailer.plain_text import plain_text

LONGEST_PLAIN_HEADER = 900  # SMTP allows 998 bytes to a line

# Headers are encoded here and left alone after: the library would decode a `=?utf-8?...?=` in a user's text.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII)  # those two cannot be base64
_CHARSET = re.compile(r';\s*charset="?([\w.-]+)', re.ASCII)


def compose(mail: Mail, sender: Address, header_id: str, at_ms: int, attached: Sequence[bytes], utf8: bool) -> bytes:
    """7-bit, unless `utf8` lets an address beyond ASCII stand in a header as it is."""
    heading = mail.heading
    addressed = {"From": (sender,), "To": heading.to, "Cc": heading.cc, "Reply-To": heading.reply_to}
    message = EmailMessage(_POLICY)
    for name, addresses in addressed.items():
        if addresses:
            message.set_raw(name, ",\n ".join(_address(address, utf8) for address in addresses))
    if not heading.to and not heading.cc:
        message.set_raw("To", "undisclosed-recipients:;")
    message.set_raw("Subject", _text(heading.subject, "Subject"))
    message.set_raw("Date", format_datetime(datetime.fromtimestamp(at_ms // 1000, UTC)))
    message.set_raw("Message-ID", header_id)
    message.set_raw("Auto-Submitted", "auto-generated")  # RFC 3834: out-of-office replies stay away
    body = _encodable(mail.body)
    message.set_content(plain_text(body) if mail.format == "html" else body, cte="quoted-printable")
    if mail.format == "html":
        message.add_alternative(body, subtype="html", cte="quoted-printable")
    for attachment, content in giving_way(zip(heading.attachments, attached, strict=True)):
        _attach(message, attachment, content)
    return message.as_bytes(policy=_POLICY.clone(utf8=utf8))


def _attach(message: EmailMessage, attachment: Attachment, content: bytes) -> None:
    media = _MEDIA_TYPE.match(attachment.content_type.lower())
    maintype, subtype = media.groups() if media else ("application", "octet-stream")
    charset = _CHARSET.search(attachment.content_type.lower())
    filename = _encodable(attachment.filename).replace("=?", "=_")
    params = {"charset": charset[1]} if charset else {}
    message.add_attachment(content, maintype=maintype, subtype=subtype, filename=filename, params=params)


def _address(address: Address, utf8: bool) -> str:
    if not utf8 and not address.email.isascii():  # RFC 6857: named, as an empty group
        return f"{_text(show_address(address), 'Reply-To')} :;"
    if not address.name:
        return address.email
    if _is_plain(address.name):
        return formataddr((address.name, "")).removesuffix("<>") + f"<{address.email}>"
    return f"{_text(address.name, 'Reply-To')}\n <{address.email}>"


def _text(text: str, header: str) -> str:
    # `Header` would keep a line break, which would let the text inject a header of its own.
    line = " ".join(_encodable(text).splitlines())
    return Header(line, "us-ascii" if _is_plain(line) else "utf-8", header_name=header).encode()


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and "=?" not in text and len(text) <= LONGEST_PLAIN_HEADER


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # data may hold lone surrogates
