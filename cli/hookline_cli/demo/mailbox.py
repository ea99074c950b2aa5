"""Reads the mail that Hookline writes to a folder when it has no SMTP server."""

import email
import email.policy
from email.message import MIMEPart
from io import BytesIO
from pathlib import Path

from pypdf import PdfReader

from hookline.model.values import JsonObject


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: set[Path] = set()

    def unread(self) -> list[Path]:
        return sorted(set(self._folder.glob("*.eml")) - self._read)

    def read(self, path: Path) -> JsonObject:
        self._read.add(path)
        mail = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        attachments = [_describe(part) for part in mail.iter_attachments()]
        return {"to": str(mail["To"]), "subject": str(mail["Subject"]), "attachments": attachments}


def _describe(attachment: MIMEPart) -> JsonObject:
    described: JsonObject = {"name": attachment.get_filename()}
    if attachment.get_content_type() == "application/pdf":
        described["pages"] = [page.extract_text() for page in PdfReader(BytesIO(attachment.get_content())).pages]
    return described
