"""Everything that a service works with, put together once per process."""

import contextlib
from collections.abc import AsyncIterator

from hookline.adapters.blobs import FileStore
from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.bus.interface import Bus
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import check_schema
from hookline.adapters.http.client import HttpClient
from hookline.adapters.settings import Settings
from hookline.adapters.vault import Vault
from hookline.core.catalog.cache import Catalogs
from hookline.core.gates.gates import GateMembers
from hookline.core.journal.heartbeats import Heartbeats
from hookline.core.journal.journal import Journal
from hookline.core.journal.relay import Relay
from hookline.core.loops.items import Items
from hookline.core.loops.rows import Loops
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.runs.rows import Runs
from hookline.core.streams.log import Log
from hookline.core.tenants.tenants import Tenants
from hookline.features.before_jobs.rows import Processes
from hookline.features.calls.oauth import TokenCache
from hookline.features.records.store import Records
from hookline.model.action import ActionTypes


class Runtime:
    def __init__(
        self,
        settings: Settings,
        bus: Bus,
        types: ActionTypes,
        clock: Clock,
        *,
        database: Database | None = None,
        files: FileStore | None = None,
        vault: Vault | None = None,
        telemetry: Telemetry | None = None,
    ) -> None:
        """The parts that are not given are those that the settings name. Telemetry that is not given is off."""
        self.settings = settings
        self.clock = clock
        self.bus = bus
        self.telemetry = telemetry or Telemetry(clock)
        self.is_stopping = False  # batches are handed on to other processes, from one action to the next
        self.http = HttpClient(settings.egress_allow, settings)
        self.tokens = TokenCache()
        self.vault = vault or Vault(*settings.secret_keys)
        self.files = files or FileStore(settings.files_url)
        self.payloads = Payloads(self.files, clock)
        self.database = database or Database(settings.database_url.get_secret_value())
        self.relay = Relay(self.database, bus)
        self.journal = Journal(self.database, clock, self.relay.send_soon, self.telemetry)
        self.log = Log(self.database, self.payloads)
        self.loops = Loops(self.database)
        self.items = Items(self.database, self.payloads, self.vault)
        self.records = Records(self.database)
        self.processes = Processes(self.database, self.payloads)
        self.runs = Runs(self.database, self.payloads)
        self.gate_members = GateMembers(self.database)
        self.tenants = Tenants(self.database, clock)
        self.catalogs = Catalogs(self.database, types, self.vault)
        self.heartbeats = Heartbeats(self.database, clock)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["Runtime"]:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self.database.close)
            await check_schema(self.database)
            await stack.enter_async_context(self.heartbeats.beating())
            await stack.enter_async_context(self.http)
            stack.push_async_callback(self.relay.close)
            stack.push_async_callback(self.journal.close)
            yield self
