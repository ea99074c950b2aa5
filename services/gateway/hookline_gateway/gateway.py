"""What the routes share."""

from functools import partial

from starlette.requests import Request

from hookline.adapters.database.coalescer import Coalescer
from hookline.core.streams.listings import batch_statuses
from hookline.model.actor import OPERATOR, Actor
from hookline.runtime import Runtime
from hookline.sharing.turns import Turns
from hookline_gateway.api.batches.bulk_changes import BulkChanges
from hookline_gateway.api.batches.dead_letters import DeadLetters
from hookline_gateway.api.callers.keyring import Keyring
from hookline_gateway.api.callers.known_tenants import KnownTenants
from hookline_gateway.api.callers.rates import Rates
from hookline_gateway.api.callers.visits import Visits
from hookline_gateway.api.definitions.editor import Editor, TenantLocks
from hookline_gateway.api.intake.publishing import EventPublisher
from hookline_gateway.api.protocol.notes import Note, NoteOf
from hookline_gateway.api.protocol.preconditions import UNCONDITIONAL, Precondition
from hookline_gateway.backtests.of_bundles import BundleBacktests
from hookline_gateway.people.entrance import Entrance

# How many run at once: in all, and of one tenant. They may wait for others' servers, so several tenants must fit.
IMPORT_DECISIONS = 512, 32  # the before jobs of an imported row
DRY_RUNS = 16, 1
SYNCHRONOUS_JOBS = 8_192, 1_024


class Gateway:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        runtime.journal.commit_in_steps()
        self.note_of: NoteOf = partial(Note, runtime.database, runtime.journal, runtime.clock)
        self.runner = runtime.runner
        self._editing_turns = TenantLocks()
        self.known_tenants = KnownTenants(runtime.catalogs, runtime.clock)
        self.keyring = Keyring(
            runtime.tenants,
            self.known_tenants,
            runtime.clock,
            runtime.settings.operator_key,
            runtime.settings.oidc_operator_groups,
        )
        self.entrance = Entrance(
            runtime.database, runtime.vault, runtime.clock, runtime.settings, self.keyring, self.known_tenants
        )
        self.import_decisions = Turns(*IMPORT_DECISIONS)
        self.synchronous_jobs = Turns(*SYNCHRONOUS_JOBS)
        self.dry_runs = Turns(*DRY_RUNS)
        self.visits = Visits(runtime.settings.max_open_requests)
        self.rates = Rates(self.known_tenants, runtime.clock)
        self.statuses = Coalescer(partial(batch_statuses, runtime.database))
        self.publisher = EventPublisher(runtime.payloads, runtime.bus)
        self.bulk_changes = BulkChanges(runtime.database, runtime.batches)
        self.bundle_backtests = BundleBacktests(runtime)
        self.dead_letters = DeadLetters(
            runtime.database, runtime.journal, runtime.payloads, runtime.tenants, runtime.clock, runtime.settings
        )

    def editor(self, actor: Actor = OPERATOR, expects: Precondition = UNCONDITIONAL) -> Editor:
        runtime = self.runtime
        return Editor(
            runtime.database,
            runtime.journal,
            runtime.catalogs,
            runtime.records,
            runtime.bundles,
            runtime.vault,
            runtime.clock,
            runtime.settings,
            actor,
            expects,
            self._editing_turns,
        )


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway
