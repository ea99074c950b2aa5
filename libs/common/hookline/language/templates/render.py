"""The render that is running on this thread: what it may read, and its budget of steps and bytes.

A step is about a microsecond of work. To "pay" is to charge the budget, which raises once a limit is passed. Whatever
takes time or memory in proportion to its input pays before it starts.
"""

import threading
from collections.abc import Mapping

from hookline.language.templates.errors import PastLimitError
from hookline.language.templates.warnings import TemplateWarning, quote
from hookline.model.limits import Limits
from hookline.model.slicing import give_way

COPIED_CHARS_PER_STEP = 512
PARSED_CHARS_PER_STEP = 20
COPIED_ITEMS_PER_STEP = 128
WALKED_ITEMS_PER_STEP = 16
BYTES_PER_ITEM = 8

INLINE_STEPS = 2_000
INLINE_BYTES = 256 * 1024
_STEPS_PER_TURN = 500
_MOST_WARNINGS = 10


class NeedsThreadError(Exception):
    """The render is too heavy for the event loop, and has to start again in a worker thread."""


class Render:
    __slots__ = (
        "_reserve_steps",
        "_steps",
        "files",
        "inline",
        "limits",
        "loaded",
        "max_bytes",
        "names",
        "output_bytes",
        "secret",
        "setting",
        "site_keys",
        "warnings",
    )

    def __init__(
        self, setting: str, names: Mapping[str, object], files: Mapping[str, str], limits: Limits, inline: bool
    ) -> None:
        self.setting = setting
        self.names = names
        self.files = files
        self.limits = limits
        self.inline = inline
        self.secret = False
        self.loaded: dict[object, str] = {}
        self.output_bytes = 0
        self.site_keys: dict[str | None, bool] = {}  # those that its templates read, and whether they test for them
        self.warnings: tuple[TemplateWarning, ...] = ()
        steps, size = limits.max_template_steps, limits.max_template_bytes
        self._steps: float = (steps if steps < INLINE_STEPS else INLINE_STEPS) if inline else 0
        self._reserve_steps: float = steps
        self.max_bytes = INLINE_BYTES if inline and size > INLINE_BYTES else size

    def spend(self, steps: float) -> None:
        self._steps -= steps
        if self._steps < 0:
            self._refill_steps()

    @property
    def inline_steps_spent(self) -> float:
        return min(self._reserve_steps, INLINE_STEPS) - max(self._steps, 0)

    def fit(self, size_bytes: int) -> None:
        """Refuse a value of this size, if it is too large."""
        if size_bytes > self.max_bytes:
            raise self.past("max_template_bytes", "the size in bytes of the output or of a value")

    def allocate(self, size_bytes: int) -> None:
        """Pay for a value that is about to be made."""
        self.fit(size_bytes)
        self.spend(size_bytes / COPIED_CHARS_PER_STEP)

    def emit(self, size_bytes: int) -> None:
        """Count a finished part of the result."""
        self.output_bytes += size_bytes
        if self.output_bytes > self.max_bytes:
            self.fit(self.output_bytes)

    def warn(self, problem: str, value: object = None) -> None:
        """Adds a warning, unless this setting already has one for the same problem."""
        self.spend(1)
        if len(self.warnings) < _MOST_WARNINGS and all(old[:2] != (self.setting, problem) for old in self.warnings):
            self.warnings += (TemplateWarning(self.setting, problem, quote(value)),)

    def past(self, limit: str, subject: str) -> Exception:
        """The error for passing a limit. On the event loop, where limits are lower, it asks for a thread instead."""
        return NeedsThreadError() if self.inline else PastLimitError(self.limits.exceeded(limit, subject))

    def _refill_steps(self) -> None:
        left = self._reserve_steps + self._steps
        if self.inline or left < 0:
            raise self.past("max_template_steps", "the number of steps")
        self._steps = min(left, _STEPS_PER_TURN)
        self._reserve_steps = left - self._steps
        give_way()


class _Current(threading.local):
    render: Render


current = _Current()


def spend(steps: float) -> None:
    current.render.spend(steps)


def note_secret() -> None:
    """Mark the result of the running render as derived from a secret. Outside a render it does nothing."""
    render: Render | None = getattr(current, "render", None)
    if render is not None:
        render.secret = True
