"""The rules for file names, and the folders of batches and uploads."""

import re

from hookline.model.errors import MalformedError
from hookline.model.ids import is_id

MOST_NAME_BYTES = 1_000
MOST_EXPIRES_DAYS = 36_500

_UNFIT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MOST_UPLOADED_NAME_CHARACTERS = 200  # of four bytes at most


def full_name(name: str, batch: str | None) -> str:
    """A name with a folder is the tenant's. A bare one is in the batch's folder or, outside a batch, at the top."""
    name = name.strip()
    if fault := _fault(name.removeprefix("/")):
        raise MalformedError(f"the file name {name!r:.1100} {fault}")
    full = batch_prefix(batch) + name if batch and "/" not in name else "/" + name.removeprefix("/")
    if len(full.encode()) > MOST_NAME_BYTES:
        raise MalformedError(f"the file name is past the limit of {MOST_NAME_BYTES:,} bytes")
    return full


def has_allowed_characters(text: str) -> bool:
    """Whether a name could hold these characters."""
    return _UNFIT.search(text) is None


def _fault(path: str) -> str | None:
    if not path:
        return "is empty"
    if not has_allowed_characters(path):
        return "has a control character, or one that UTF-8 cannot spell"
    if not {".", ".."}.isdisjoint(re.split(r"[/\\]", path)):  # a backslash parts them once the file is on Windows
        return "may not have '..' or '.' as a part"
    if "" in path.split("/"):
        return "has an empty part"
    return None


def batch_prefix(batch: str) -> str:
    return f"/batches/{batch}/"


def batch_holding(name: str) -> str | None:
    """The batch in whose folder a full name is."""
    parts = name.split("/")
    return parts[2] if len(parts) > 3 and parts[1] == "batches" and is_id(parts[2]) else None


def shown_name(name: str) -> str:
    """Bare, if it is in a batch's folder, so that it is the same for each batch of a job."""
    return name.split("/", 3)[3] if batch_holding(name) else name


def upload_name(upload_id: str, sent_name: str) -> str:
    """An upload's full name. The sender chose its last part, so that is cleaned up and never refused."""
    last_part = _UNFIT.sub("_", re.split(r"[/\\]", sent_name)[-1])[-_MOST_UPLOADED_NAME_CHARACTERS:].strip()
    return f"/uploads/{upload_id}/{last_part if last_part.strip('.') else 'file'}"


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key by which `2` comes before `10`."""
    return [int(run) if place % 2 else run for place, run in enumerate(re.split("([0-9]+)", name))], name
