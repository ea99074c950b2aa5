"""An event that a job emits, as it is stored until a Kafka topic has it."""

from hookline.model.events import Stored
from hookline.model.times import format_time
from hookline.model.traces import Trace
from hookline.model.values import Json


class Emitted(Stored, frozen=True):
    id: str
    type: str
    source: str
    at: int
    trace: Trace  # under the action's span
    traceparent: str  # names the span of its delivery
    subject: str | None = None
    data: Json = None
    sealed: str | None = None  # the real data, encrypted, when `data` is its mask
    topic: str | None = None
    key: str | None = None

    @property
    def attributes(self) -> dict[str, str]:
        """As a CloudEvent has them."""
        always = {"specversion": "1.0", "id": self.id, "source": self.source, "type": self.type}
        subject = {"subject": self.subject} if self.subject else {}
        return always | subject | {"time": format_time(self.at) or "", "datacontenttype": "application/json"}
