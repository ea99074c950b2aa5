"""Puts the dispatcher together: a worker on the events topic, and the background tasks."""

from functools import partial

from hookline.adapters.database.abandoned import end_abandoned_sessions
from hookline.core.gates.seating import Seats
from hookline.core.worker.service import Chore, Service
from hookline.features.installed.tables import metadata
from hookline.features.senders.sources import Source
from hookline.model.topics import Topic
from hookline.runtime import Runtime
from hookline.sharing.turns import Turns
from hookline_dispatcher.bundles.installer import Installer
from hookline_dispatcher.bundles.keeper import BundleKeeper
from hookline_dispatcher.chores import counting_failures, repeat
from hookline_dispatcher.dispatch import Dispatcher
from hookline_dispatcher.folding import Folding
from hookline_dispatcher.index_builder import IndexBuilder
from hookline_dispatcher.key_seeds import KeySeeds
from hookline_dispatcher.lifting import Lifting
from hookline_dispatcher.outlet_sender import OutletSender
from hookline_dispatcher.reconciler import Reconciler
from hookline_dispatcher.recounting import Recounting
from hookline_dispatcher.retention import Retention
from hookline_dispatcher.scheduler import Scheduler
from hookline_dispatcher.sources import SourceWorker, read_sources
from hookline_dispatcher.sweeper import sweep_outbox


def dispatcher(runtime: Runtime) -> Service:
    async def end_sessions() -> None:
        await end_abandoned_sessions(runtime.database, list(metadata.tables))

    events = event_dispatcher(runtime)
    chores: list[Chore] = [
        partial(sweep_outbox, runtime.database, runtime.relay, runtime.clock),
        partial(repeat, runtime.clock, end_sessions, every_ms=3_000),
        scheduler(runtime).run,
        retention(runtime).run,
        reconciler(runtime).run,
        Folding(runtime.database, runtime.clock).run,
        Recounting(runtime.database, runtime.clock).run,
        Lifting(runtime.database, runtime.journal, runtime.clock).run,
        bundle_keeper(runtime).run,
        partial(repeat, runtime.clock, runtime.import_claims.sweep, every_ms=60_000),
        IndexBuilder(runtime.database, runtime.scans, runtime.clock).run,
        OutletSender(
            runtime.database, runtime.bus, runtime.vault, runtime.telemetry, runtime.clock, runtime.heartbeats.at_work
        ).run,
    ]
    if runtime.bus.reads_upstream:
        turns = Turns(runtime.settings.max_in_hand, most_each=max(runtime.settings.max_in_hand // 4, 1))
        worker_for = partial(_source_worker, runtime, events, turns)
        chores.append(partial(read_sources, runtime.database, runtime.clock, worker_for))
    counted = [partial(counting_failures, runtime.telemetry.metrics, chore) for chore in chores]
    return Service([runtime.worker(Topic.EVENTS, lambda event, _: events.dispatch(event))], counted)


def event_dispatcher(runtime: Runtime) -> Dispatcher:
    seats, key_seeds = Seats(runtime.streams, runtime.database), KeySeeds(runtime.database, runtime.clock)
    return Dispatcher(runtime.streams, runtime.catalogs, runtime.watches, seats, key_seeds)


def scheduler(runtime: Runtime) -> Scheduler:
    return Scheduler(
        runtime.database, runtime.journal, runtime.catalogs, runtime.runs, runtime.clock, runtime.run_starter
    )


def retention(runtime: Runtime) -> Retention:
    return Retention(runtime.streams, runtime.database, runtime.files, runtime.tenants, runtime.runs, runtime.processes)


def bundle_keeper(runtime: Runtime) -> BundleKeeper:
    database, clock, bundles = runtime.database, runtime.clock, runtime.bundles
    installer = Installer(database, runtime.journal, runtime.catalogs, runtime.records, bundles, clock)
    return BundleKeeper(database, bundles, runtime.rollouts, installer, clock)


def reconciler(runtime: Runtime) -> Reconciler:
    return Reconciler(runtime.streams, runtime.database, runtime.tenants)


def _source_worker(runtime: Runtime, events: Dispatcher, turns: Turns, source: Source) -> SourceWorker:
    return SourceWorker(
        source,
        events,
        turns,
        bus=runtime.bus,
        bookmarks=runtime.bookmarks,
        journal=runtime.journal,
        payloads=runtime.payloads,
        clock=runtime.clock,
        memory=runtime.memory,
        suspects=runtime.suspects,
        at_work=runtime.heartbeats.at_work,
        settings=runtime.settings,
    )
