"""The query parameters that choose batches."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from hookline.core.streams.listings import BatchFilter
from hookline.model.entries import Status
from hookline.model.events import TriggerKind
from hookline.model.ids import NAME_PATTERN
from hookline.model.times import to_ms

_Word = Annotated[str | None, Field(pattern=f"^{NAME_PATTERN}$")]


class BatchQuery(BaseModel):
    job: _Word = None
    status: Status | None = None
    trigger: TriggerKind | None = None
    event_id: _Word = None
    parent: _Word = None
    run: _Word = None
    since: datetime | None = None
    until: datetime | None = None

    def as_filter(self) -> BatchFilter:
        since_ms, until_ms = (to_ms(moment) if moment else None for moment in (self.since, self.until))
        status = self.status.value if self.status else None
        return BatchFilter(self.job, status, self.trigger, self.event_id, self.parent, since_ms, until_ms, self.run)
