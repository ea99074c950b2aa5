"""What interrupts an attempt to change a stream, besides a `ConflictError`."""

from hookline.model.errors import NotFoundError


class GoneError(NotFoundError):
    """The batch was deleted while it was being worked on, so that work is dropped."""


class LookAgainError(Exception):
    """What the attempt read is out of date. `retry_conflicts` starts it again."""
