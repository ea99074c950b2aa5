"""A position in a trace. A span's id is a hash of what it covers, so any process can name it as a parent."""

import hashlib

from msgspec import Struct
from msgspec.structs import replace

# How many items of a loop or a run are traced: of the outermost, of one inside that, and so on.
TRACED_ITEMS = (20, 5, 2, 1)


class Sampling(Struct, frozen=True, omit_defaults=True):
    """Stored with events and mail, so that every process comes to the same decision."""

    upstream: bool | None = None  # the sampled flag of the incoming `traceparent`
    nesting: int = 0  # the loops and runs that it lies in
    left_out: bool = False  # it is past the traced items of one of them


AT_ROOT = Sampling()


class Trace(Struct, frozen=True):
    id: str
    parent_span: str | None = None
    sampling: Sampling = AT_ROOT

    def under(self, span: str) -> "Trace":
        """This trace with `span` as the parent. An item that is not traced has no span, and keeps the parent it has."""
        return self if self.sampling.left_out else Trace(self.id, span, self.sampling)

    def for_item(self, index: int) -> "Trace":
        sampling = self.sampling
        if sampling.left_out:
            return self
        left_out = index >= TRACED_ITEMS[min(sampling.nesting, len(TRACED_ITEMS) - 1)]
        return Trace(self.id, self.parent_span, replace(sampling, nesting=sampling.nesting + 1, left_out=left_out))

    def failures_only(self) -> "Trace":
        return self.for_item(TRACED_ITEMS[0])


def span_id(name: str) -> str:
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
