"""The errors that cross module borders. The gateway gives each its HTTP status."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hookline.model.error_codes import Diagnosis, ErrorCode

CODE_FORMAT = re.compile(r"[a-z][a-z0-9_.]{0,63}")


class HooklineError(Exception):
    """A failure whose message is meant for the user, and names the thing at fault.

    If it fails an action, the log keeps its `diagnosis`: the one given, one with just the `code` given, or its class's.
    """

    diagnosis = Diagnosis(ErrorCode.FAILED)

    def __init__(self, *args: object, code: str | None = None, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(*args)
        if code is not None and not CODE_FORMAT.fullmatch(code):
            raise ValueError("an error's code is a lower-case letter, then at most 63 of a-z, 0-9, _ and .")
        if given := diagnosis or (code and Diagnosis(code)):
            self.diagnosis = given


class MalformedError(HooklineError):
    """Input that is not what it says it is."""

    diagnosis = Diagnosis(ErrorCode.INVALID)


class LimitError(HooklineError):
    """Input or work past a limit. The message names the limit and its setting."""

    diagnosis = Diagnosis(ErrorCode.LIMIT)


class NotFoundError(HooklineError):
    """No such thing, for this tenant."""

    diagnosis = Diagnosis(ErrorCode.NOT_FOUND)


class StateError(HooklineError):
    """The thing exists, but its state does not allow what was asked."""


class UnavailableError(HooklineError):
    """Kafka, the database or the file store cannot be reached. Trying again later may work."""


class Fault(NamedTuple):
    path: str
    message: str


class InvalidError(HooklineError):
    """A document that parses, but breaks its rules at the given dotted paths."""

    diagnosis = Diagnosis(ErrorCode.INVALID)

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("; ".join(f"{path}: {message}" if path else message for path, message in faults))
        self.faults = list(faults)
