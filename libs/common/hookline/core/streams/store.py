"""Where streams are read from and committed to."""

from dataclasses import dataclass

from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.clock import Clock
from hookline.core.journal.journal import Journal
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.streams.log import Log
from hookline.core.subscriptions.arrivals import Arrivals
from hookline.model.limits import Limits
from hookline.sharing.memory import Memory


@dataclass(frozen=True, slots=True)
class StreamStore:
    """What every stream needs to be loaded, to start and to commit."""

    log: Log
    journal: Journal
    payloads: Payloads
    telemetry: Telemetry
    clock: Clock
    limits: Limits
    memory: Memory
    arrivals: Arrivals
