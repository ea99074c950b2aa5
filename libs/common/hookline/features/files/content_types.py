"""A file's `content_type`."""

import re
from mimetypes import MimeTypes
from pathlib import PurePosixPath

UNKNOWN_TYPE = "application/octet-stream"

# What clients send when they have not been told the type; the second is curl's.
_NO_TYPES = (UNKNOWN_TYPE, "application/x-www-form-urlencoded")
_WELL_FORMED = re.compile(r"([\w.+-]{1,100}/[\w.+-]{1,100})\s*(;[ -~]{0,200})?", re.ASCII)
_OFFICE = "application/vnd.openxmlformats-officedocument"
# Python's own table, not the machine's, so that every process gives the same answer.
_BY_EXTENSION = MimeTypes().types_map[True] | {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".gz": "application/gzip",
    ".ics": "text/calendar",
    ".md": "text/markdown",
    ".ndjson": "application/x-ndjson",
    ".webp": "image/webp",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


def extension_for(media: str) -> str:
    """With its dot, or empty if the type is not known."""
    known = (extension for extension, name in _BY_EXTENSION.items() if name == media and media not in _NO_TYPES)
    return next(known, "")


def content_type_of(name: str, declared: str | None) -> str:
    """What its sender declared, if that says anything; otherwise what its extension says."""
    if (match := _WELL_FORMED.fullmatch((declared or "").strip())) and match[1].lower() not in _NO_TYPES:
        return match[0]
    return _BY_EXTENSION.get(PurePosixPath(name).suffix.lower(), UNKNOWN_TYPE)
