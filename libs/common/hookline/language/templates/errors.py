"""How a template fails."""

from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError, LimitError


class TemplateError(HooklineError):
    """Any failure of a template. The message starts with the setting and, where there is one, the line."""

    diagnosis = Diagnosis(ErrorCode.TEMPLATE)


class NotJsonError(TemplateError):
    """A value setting that is one string did not render JSON text."""


class RefusedError(Exception):
    """Raised inside a render. The message quotes no data, so it can be shown after a secret was read."""


class PastLimitError(RefusedError):
    """The render went past one of the cluster's limits."""

    def __init__(self, limit: LimitError) -> None:
        super().__init__(limit)
        self.diagnosis = limit.diagnosis


class InvalidJsonError(RefusedError):
    """The rendered text of a value setting is not JSON."""


class SourceError(RefusedError):
    """A template that does not compile."""

    def __init__(self, reason: str, line: int, file: str | None = None) -> None:
        super().__init__(reason)
        self.line = line
        self.file = file
