"""Binary formats that a file's extension implies, to warn when its content is something else."""

from pathlib import PurePosixPath
from typing import NamedTuple

from hookline.features.files.pdf_joiner import HEADER_WITHIN_BYTES


class Format(NamedTuple):
    name: str
    signature: bytes
    within_bytes: int = 0  # how far from the start the signature may stand

    def fits(self, content: bytes) -> bool:
        return self.signature in content[: self.within_bytes + len(self.signature)]


PDF = Format("a PDF", b"%PDF-", HEADER_WITHIN_BYTES)
_JPEG = Format("a JPEG image", b"\xff\xd8\xff")
_BY_EXTENSION = {
    ".pdf": PDF,
    ".png": Format("a PNG image", b"\x89PNG"),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".gif": Format("a GIF image", b"GIF8"),
    ".zip": Format("a ZIP archive", b"PK"),
    ".docx": Format("a Word document", b"PK"),
    ".xlsx": Format("an Excel workbook", b"PK"),
}


def promised_format(filename: str) -> Format | None:
    return _BY_EXTENSION.get(PurePosixPath(filename.strip()).suffix.lower())
