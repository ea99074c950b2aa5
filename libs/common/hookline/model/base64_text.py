"""Base64 as other systems write it."""

from base64 import b64decode


def from_base64(text: str) -> bytes:
    """The padding may be missing. Any other fault is a ValueError."""
    return b64decode(text + "=" * (-len(text) % 4), validate=True)
