"""The query parameters that choose batches."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from hookline.core.streams.endings import EndingFilter
from hookline.core.streams.listings import BatchFilter
from hookline.model.entries import Status
from hookline.model.events import TriggerKind
from hookline.model.ids import NAME_PATTERN, is_name
from hookline.model.labels import label_key
from hookline.model.times import to_ms

_Word = Annotated[str | None, Field(pattern=f"^{NAME_PATTERN}$")]


def _check_label(written: str | None) -> str | None:
    """A label's value is trimmed, so this one is too."""
    if written is None:
        return None
    name, _, value = map(str.strip, written.partition(":"))
    if not (is_name(name) and value):
        raise ValueError("must be a label's name, a colon and its value, such as order:1234")
    return f"{name}:{value}"


class BatchQuery(BaseModel):
    job: _Word = None
    status: Status | None = None
    trigger: TriggerKind | None = None
    event_id: _Word = None
    parent: _Word = None
    run: _Word = None
    label: Annotated[str | None, AfterValidator(_check_label), Field(description="Such as `order:1234`")] = None
    holding: bool | None = Field(default=None, description="Whether it has failed, and holds its concurrency place")
    since: datetime | None = None
    until: datetime | None = None
    ended_since: datetime | None = None
    ended_until: datetime | None = None
    ended_as: Literal["success", "error", "skipped", "cancelled"] | None = None

    def as_filter(self) -> BatchFilter:
        times = self.since, self.until, self.ended_since, self.ended_until
        since_ms, until_ms, ended_since_ms, ended_until_ms = (to_ms(moment) if moment else None for moment in times)
        ending = EndingFilter(ended_since_ms, ended_until_ms, self.ended_as)
        status = self.status.value if self.status else None
        label = label_key(*self.label.split(":", 1)) if self.label else None
        wanted = BatchFilter(self.job, status, self.trigger, self.event_id, self.parent, since_ms, until_ms, self.run)
        return wanted._replace(ending=None if ending == EndingFilter() else ending, label=label, holding=self.holding)
