"""Runs one seed: a storm of faults while the user works, then calm until the cluster has nothing left to do."""

import asyncio
import contextlib
import hashlib
import random
import sys
import traceback
from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

import structlog
from pydantic import SecretStr

from hookline.adapters.settings import Settings
from hookline.language.templates import compiler
from hookline.sharing.cache import FairCache
from tests.simulation.before_jobs import BeforeJobs
from tests.simulation.bus import Broker
from tests.simulation.connections import System
from tests.simulation.database import Server
from tests.simulation.files import Blobs
from tests.simulation.history import History
from tests.simulation.invariants import violations
from tests.simulation.lines import OnCall
from tests.simulation.mail import Mail
from tests.simulation.process import SERVICES, Process
from tests.simulation.retention import Retention
from tests.simulation.schedules import Schedules
from tests.simulation.virtual_time import VirtualClock, VirtualLoop, current_process
from tests.simulation.weather import Weather
from tests.simulation.workload import User

STORM_S = 8
FIRST_LARGE_SEED = 1_000  # from here on, seeds have more events and more processes
MOST_CALM_S = 600
EXPECTED_ERRORS = {"database.unavailable"}  # in the log: the weather causes them
PARTS = (Schedules, BeforeJobs, Mail, Retention)
PART_CHANCE = 0.35
MUST_DRAIN = (
    # A loop's timer outlasts its deleted batch until it is due, and then wakes nothing.
    "outbox WHERE instr(id, '/') = 0 OR substr(id, 1, instr(id, '/') - 1) IN (SELECT id FROM batches)",
    *("gates", "gate_members", "open_groups", "group_members", "parked", "subscriptions"),
    "connection_calls",
    "batches WHERE finished_at IS NULL",
)

# Small limits let a few batches reach the code that is there for thousands.
LIMITS = {
    "hookline.core.worker.parking.MOST_IN_LANE": [1, 2, 2_048],
    "hookline.core.worker.parking.MOST_DRAWN": [8, 512],
    "hookline.core.worker.parking.LONGEST_IN_LANE_MS": [100, 3_000],
    "hookline.core.worker.lanes.MOST_QUEUED_IF_QUIET": [1, 16],
    "hookline.core.gates.lines.BATCHES_AT_ONCE": [2, 500],
    "hookline.core.loops.rows.MOST_RANGE_ELEMENTS": [1, 64],
    "hookline.core.journal.journal.MOST_GROUP_WRITES": [4, 4_000],
    "hookline_dispatcher.sweeper.ROWS_AT_ONCE": [2, 500],
    "hookline_dispatcher.sweeper.LOOK_EVERY_MS": [250, 1_000, 1_000, 2_000, 2_000],
}
# Constructed, so that the environment has no say.
SETTINGS = Settings.model_construct(
    database_url=SecretStr("sqlite://"),
    files_url="file:///nonexistent",
    secret_key=SecretStr("a key for the simulation"),
)


class Outcome(NamedTuple):
    violations: list[str]
    trace: list[str]
    seen: Counter  # the faults that struck, and what the workload came to

    @property
    def fingerprint(self):
        return hashlib.sha256("\n".join(self.trace).encode()).hexdigest()


def simulate(seed, parts=None):
    """Unless `parts` are given, the seed picks them."""
    if parts is None:
        choice = random.Random(f"parts {seed}")
        parts = [part for part in PARTS if choice.random() < PART_CHANCE]
    with asyncio.Runner(loop_factory=VirtualLoop, debug=False) as runner:
        return runner.run(_simulate(seed, parts))


async def _simulate(seed, parts):
    world = World(seed, parts)
    with contextlib.ExitStack() as stack:
        for name, values in LIMITS.items():
            stack.enter_context(patch(name, world.random.choice(values)))
        for name, value in (limit for part in world.parts for limit in part.limits().items()):
            stack.enter_context(patch(name, value))
        # A template that an earlier seed has compiled would take fewer turns of the loop.
        stack.enter_context(patch.object(compiler, "_cache", FairCache(compiler._CACHE_BYTES)))
        stack.enter_context(world.noting_logs())
        await world.run()
        history = History(world)
        found = violations(history, world.parts)
        seen = history.seen() + Counter(name for part in world.parts for name in part.seen(history))
        if not (found or world.errors):
            found = [each for part in world.parts for each in await part.afterwards()]
    trace = [f"{at_s:8.3f} {text}" for at_s, text in sorted([*world.notes, *history.notes()], key=lambda note: note[0])]
    return Outcome([*world.errors, *found], trace, world.weather.struck + seen)


class World:
    def __init__(self, seed, parts=()):
        self.random = random.Random(seed)
        self.scale = 1 if seed < FIRST_LARGE_SEED else 3
        self.loop = asyncio.get_running_loop()
        self.weather = Weather(seed)
        self.system = System(self, seed)
        self.broker = Broker(self.weather)
        self.database = Server(VirtualClock(seed))
        self.settings = SETTINGS.model_copy(update={"max_in_hand": self.random.choice([2, 1_024])})
        self.logger = structlog.wrap_logger(None, processors=[self._log])
        self.blobs = Blobs()
        self.most_signals = 4
        self.calls = []
        self.notes = []
        self.errors = []
        self._processes = []
        self._is_over = False
        self.parts = [part(self, seed) for part in parts]
        self.gateway = Process(self, "the user's gateway")
        self.on_call = OnCall(self, self.gateway.runtime)
        self.user = User(self, self.gateway.runtime)

    def has(self, kind):
        return any(isinstance(part, kind) for part in self.parts)

    def note(self, text):
        self.notes.append((self.loop.time(), text))

    @contextlib.contextmanager
    def noting_logs(self):
        with contextlib.ExitStack() as stack:
            for name, module in list(sys.modules.items()):
                if name.startswith("hookline") and "logger" in vars(module):
                    stack.enter_context(patch.object(module, "logger", self.logger))
            yield

    async def run(self):
        await self.user.define()
        for part in self.parts:
            await part.define()
        self.gateway.is_up = True
        services = [*SERVICES.items(), *(service for part in self.parts for service in part.services.items())]
        roles = [service for service in services for _ in range(self.random.randint(2, max(self.scale, 2)))]
        supervisors = [asyncio.create_task(self._supervise(*role)) for role in roles]
        signals = [self._signal() for _ in range(self.random.randint(0, self.most_signals))]
        await asyncio.gather(self.user.act(STORM_S), *(part.act(STORM_S) for part in self.parts), *signals)
        self.weather.clear()
        await self._drain()
        self._is_over = True
        for process in self._processes:
            process.kill()
        await asyncio.gather(*supervisors)

    async def _supervise(self, role, make_service):
        while not self._is_over:
            process = Process(self, f"{role} {len(self._processes)}", make_service)
            self._processes.append(process)
            await asyncio.wait([serving := process.start()])
            if not serving.cancelled() and (error := serving.exception()) and not process.is_dead:
                self.errors.append(f"{process.name} fell over: {''.join(traceback.format_exception(error))}")
            process.kill()
            await asyncio.sleep(self.random.uniform(0.1, 3))

    async def _signal(self):
        await asyncio.sleep(self.random.uniform(0.1, STORM_S * 0.7))
        if running := [process for process in self._processes if process.is_up]:
            process, duration_s = self.random.choice(running), self.random.uniform(1, 15)
            signals = {"SIGKILL": process.kill, "SIGTERM": process.stop, "SIGSTOP": lambda: process.freeze(duration_s)}
            name = self.random.choice(list(signals))
            self.note(f"{process.name}: {name}")
            self.weather.struck[name] += 1
            signals[name]()

    async def _drain(self):
        tables = [*MUST_DRAIN, *(table for part in self.parts for table in part.must_drain)]
        for _ in range(MOST_CALM_S):
            await asyncio.sleep(1)
            await self.on_call.release_all()
            if not self.broker.backlog and not any(self._left(table) for table in tables):
                return
        self.errors += [f"stuck in {table}: {rows}" for table in tables if (rows := self._left(table))]
        if self.broker.backlog:
            self.errors.append(f"stuck on the bus: {self.broker.backlog} messages")

    def _left(self, table):
        return self.database.rows(f"SELECT * FROM {table} LIMIT 3")

    def _log(self, _, level, fields):
        process = current_process.get() or self.gateway
        if not process.is_dead:
            self.note(f"{process.name} logs {fields['event']}")
            if level in ("error", "exception") and fields["event"] not in EXPECTED_ERRORS:
                self.errors.append(f"{process.name} logged {fields} {traceback.format_exc()}")
        raise structlog.DropEvent
