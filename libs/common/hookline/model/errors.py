"""The causes that cross module borders. The gateway gives each its HTTP status."""

from collections.abc import Sequence
from typing import NamedTuple


class HooklineError(Exception):
    """A failure whose message is meant for the user, and names the thing at fault."""


class MalformedError(HooklineError):
    """Input that is not what it says it is."""


class LimitError(HooklineError):
    """Input or work past a limit. The message names the limit and its setting."""


class NotFoundError(HooklineError):
    """No such thing, for this tenant."""


class StateError(HooklineError):
    """The thing exists, but its state does not allow what was asked."""


class UnavailableError(HooklineError):
    """Kafka, the database or the file store cannot be reached. Trying again later may work."""


class Fault(NamedTuple):
    path: str
    message: str


class InvalidError(HooklineError):
    """A document that parses, but breaks its rules at the given dotted paths."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("; ".join(f"{path}: {message}" if path else message for path, message in faults))
        self.faults = list(faults)
