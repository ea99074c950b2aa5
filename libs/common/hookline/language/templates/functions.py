"""The functions that every template has, and `omit`."""

import secrets
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from jinja2.utils import Cycler, Joiner, Namespace

from hookline.language.templates.data import OMIT
from hookline.language.templates.errors import PastLimitError, RefusedError
from hookline.language.templates.operators import weighed
from hookline.language.templates.render import current, spend
from hookline.model.times import format_time

_RANGE_BITS = 64


class ClockAndRandom(NamedTuple):
    """The clock and the randomness that templates use. A dry run sets its own, so that its results repeat."""

    now_ms: Callable[[], int]
    random_bytes: Callable[[int], bytes]


_REAL = ClockAndRandom(lambda: time.time_ns() // 1_000_000, secrets.token_bytes)
clock_and_random = ContextVar("clock_and_random", default=_REAL)


def _now() -> str | None:
    return format_time(clock_and_random.get().now_ms())


def _uuid() -> str:
    return str(uuid.UUID(bytes=clock_and_random.get().random_bytes(16), version=4))


def _random_hex(bytes: int = 16) -> str:
    if not isinstance(bytes, int) or bytes < 0:
        raise RefusedError("random_hex takes a number of bytes")
    current.render.fit(2 * bytes)
    spend(bytes / 64)
    return clock_and_random.get().random_bytes(bytes).hex()


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    if any(bound.bit_length() > _RANGE_BITS for bound in bounds):
        raise RefusedError(f"a bound of range is past the limit of {_RANGE_BITS} bits")
    limits = current.render.limits
    if numbers[limits.max_template_steps :]:
        raise PastLimitError(limits.exceeded("max_template_steps", "the length of the range"))
    return numbers


def _dict(*args: Any, **kwargs: object) -> dict[object, object]:
    weighed((args, kwargs))
    return dict(*args, **kwargs)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        """Error messages use this, and Jinja's own would spell out contents of any size."""
        return "a namespace"


def _namespace(*args: Any, **kwargs: object) -> Namespace:
    return _Namespace(*weighed(args), **kwargs)


FUNCTIONS: dict[str, object] = {
    "cycler": Cycler,
    "dict": _dict,
    "joiner": Joiner,
    "namespace": _namespace,
    "now": _now,
    "omit": OMIT,
    "random_hex": _random_hex,
    "range": _range,
    "uuid": _uuid,
}
