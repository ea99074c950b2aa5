"""What a command's exit code means. Typer gives 2 for a wrong command line."""

from enum import IntEnum

from hookline.model.errors import HooklineError


class Exit(IntEnum):
    FAILED = 1
    UNAVAILABLE = 3
    TIMED_OUT = 4


class WaitError(HooklineError):
    """What was waited for did not happen in time. It may still."""
