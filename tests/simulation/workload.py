"""A seed's jobs, and the user who sends their events, cancels batches, retries them and pauses jobs."""

import asyncio
import contextlib
from functools import partial

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.core.catalog.definitions import DefinitionRow
from hookline.core.journal.writes import ConflictError
from hookline.core.streams.batches import load_batch
from hookline.core.streams.elements import reopen_loops
from hookline.model.errors import NotFoundError, StateError, UnavailableError
from hookline.model.events import Event
from hookline.model.kinds import ENTITY, JOB
from hookline.model.tenant import Tenant
from hookline.model.values import dump_json
from hookline_gateway.api.intake.publishing import EventPublisher
from tests.simulation.lines import HOLDING
from tests.simulation.sagas import place_order, saga_job
from tests.support.actions import call, loop, on_event, render, trigger
from tests.support.definitions import put_definition

KEY = "{{ event.getData().key }}"
LARGE = "x" * MOST_INLINE_BYTES  # whatever holds it travels through the file store


def new_event(clock, tenant, kind, data=None):
    return Event(tenant, "event", kind, clock.now_ms(), clock.new_trace_id(), clock.new_id(), data)


async def publish(runtime, events):
    """As the gateway does, but again until it has worked."""
    while True:
        with contextlib.suppress(UnavailableError):
            return await EventPublisher(runtime.payloads, runtime.bus).publish(events)


async def carry_out(plans):
    async def later(delay_s, deed):
        await asyncio.sleep(delay_s)
        await deed()

    await asyncio.gather(*(later(*plan) for plan in plans))


class Jobs:
    """Each call's URL and each record's data say which batch, element and action made it."""

    def __init__(self, random, system, parts):
        self._random = random
        self._system = system
        self._parts = parts
        self._names = 0
        self.persistence = {}
        on_note = {"type": "record", "entity": "note", "events": ["created"]}
        mark = {"name": "mark", "type": "update_record", "source": "event", "data": {"by_batch": "{{ batch.id }}"}}
        self.by_name = {
            "follow_up": {"trigger": on_note, "actions": [mark], "synchronous": random.random() < 0.25},
            "child": {"trigger": {"type": "job"}, "actions": [self.call("")], **self._gates(0.2)},
            "awaited": {"trigger": {"type": "job"}, "actions": [self.call("")], "synchronous": True},
        }
        self.event_types = [f"job{number}" for number in range(random.randint(1, 2))]
        for name in self.event_types:
            self.by_name[name] = {
                "trigger": on_event(name),
                "actions": self.actions("", 0),
                "priority": random.choice(["high", "medium", "low"]),
                "on_cancel": self.actions("", 1) if random.random() < 0.4 else [],
                **self._gates_or_group(0.35),
            }
        self.by_name["line"] = {"trigger": on_event("line"), "actions": [self.call("")], **self._gates_or_group(0.7)}
        self.by_name["saga"] = saga_job(
            self.actions("", 1) if random.random() < 0.3 else [], [self.call("")], [self._write("")]
        )

    def settings_of(self, name):
        """What the seed's parts add to a job."""
        settings = {key: value for part in self._parts for key, value in part.job_settings().items()}
        self.persistence[name] = settings.get("persistence", "all")
        return settings

    def _gates(self, chance):
        random = self._random
        gates = {
            "concurrency": {"limit": random.randint(1, 2), "key": KEY, "on_error": random.choice(["release", "hold"])},
            "throttle": {"limit": random.randint(1, 2), "per_seconds": random.randint(1, 3), "key": KEY},
            "debounce": {"seconds": random.choice([0.1, 1]), "key": KEY},
        }
        return {kind: gate for kind, gate in gates.items() if random.random() < chance}

    def _gates_or_group(self, chance):
        random, gates = self._random, self._gates(chance)
        if random.random() < chance:
            gates.pop("debounce", None)
            gates["group"] = {"size": random.randint(1, 4), "seconds": random.choice([0.1, 2]), "key": KEY}
        return gates

    def _name(self, kind):
        self._names += 1
        return f"{kind}{self._names}"

    def actions(self, place, depth):
        kinds = [self.call, self._write, self._trigger, self._delay, lambda place: self._loop(place, depth)]
        weights = [5, 2, 2, 1, [3, 2, 0][depth]]
        for make in (make for part in self._parts for make in part.actions()):
            kinds.append(partial(self._extra, make))
            weights.append(3)
        return [make(place) for make in self._random.choices(kinds, weights, k=self._random.randint(1, 3 - depth))]

    def _extra(self, make, place):
        name = self._name("extra")
        return make(name, f"{{{{ batch.id }}}}{place}/{name}")

    def call(self, place):
        name = self._name("call")
        url = f"http://remote.invalid/{{{{ batch.id }}}}{place}/{name}"
        return self._system.route(call(name, url, method="POST", retries=self._random.choice([0, 0, 1, 2])))

    def _write(self, place):
        name = self._name("write")
        data = {"place": f"{{{{ batch.id }}}}{place}/{name}"}
        return {"name": name, "type": "create_record", "entity": "note", "data": data, "fire_events": True}

    def _trigger(self, _):
        return trigger(self._name("trigger"), self._random.choice(["child", "awaited"]), data={"key": KEY})

    def _delay(self, _):
        return {"name": self._name("delay"), "type": "delay", "seconds": self._random.randint(1, 3)}

    def _loop(self, place, depth):
        random, name = self._random, self._name("loop")
        inside = f"{place}/{name}/{{{{ runData.get('{name}_index').content }}}}"
        return loop(
            name,
            render(f"{name}_index", "{{ loopIndex }}"),
            *self.actions(inside, depth + 1),
            source={"template": "{{ loopHelper.add(0) }}" * random.randint(1, 3 - depth)},
            max_parallel=random.randint(1, 3),
            wait=random.choice(["success", "success", "done", "none"]),
            retries=random.randint(0, 1),
            continue_on_error=random.random() < 0.5,
            stop_on_error=random.random() < 0.5,
            timeout=random.choice([1, 3_600, 3_600]),
        )


class User:
    """Calls what the gateway's routes call, and remembers what was acknowledged."""

    def __init__(self, world, runtime):
        self._world = world
        self._runtime = runtime
        self._random = world.random
        self.jobs = Jobs(world.random, world.system, world.parts)
        self.tenants = ["acme", "globex"][: world.random.choice([1, 1, 2])]
        self.events = []
        self.cancelled = []
        self.floods = 0
        self.orders = []

    async def define(self):
        runtime = self._runtime
        jobs = [(JOB, name, job | self.jobs.settings_of(name)) for name, job in self.jobs.by_name.items()]
        written = [(ENTITY, "note", {}), *jobs]
        for tenant in self.tenants:
            limits = {"max_running": self._random.choice([1, 3, 256])}
            await runtime.tenants.create(Tenant(name=tenant, limits=limits), f"the key of {tenant}")
            for revision, (kind, name, body) in enumerate(written, start=2):
                row = DefinitionRow(tenant, kind.name, name, revision, 1, 0, dump_json({"name": name, **body}))
                assert await put_definition(runtime, row)
            await self._world.system.define(self._world.on_call.editor, tenant)

    async def act(self, duration_s):
        random, scale = self._random, self._world.scale
        bursts = [random.uniform(0, duration_s / 2) for _ in range(2)]
        plans = [
            (random.choice(bursts) + random.random() ** 3, self._send) for _ in range(random.randint(2, 4) * scale)
        ]
        plans += [
            (random.choice(bursts) + random.uniform(0, 3), self._cancel) for _ in range(random.randint(0, 1 + scale))
        ]
        plans += [(random.uniform(2, duration_s * min(scale, 2)), self._retry) for _ in range(4 * scale)]
        plans += [(random.uniform(2, duration_s * 1.5), self._retry_elements) for _ in range(4 * scale)]
        plans += [(random.choice(bursts) + random.uniform(0, 2), self._flood) for _ in range(random.random() < 0.15)]
        plans += [(random.uniform(0, duration_s / 2), self._order) for _ in range(random.choice([0, 0, 2]) * scale)]
        plans += [(random.choice(bursts), self._line_up) for _ in range(random.choice([0, 0, 1]) * scale)]
        plans += [(random.choice(bursts) + random.uniform(0, 1), self._pause) for _ in range(random.randint(0, 2))]
        plans += [(random.uniform(2, duration_s), self._world.on_call.release_all)]
        plans += [(0, partial(self._world.system.act, self._world.on_call.editor, self.tenants))]
        await carry_out(plans)

    async def rush_orders(self, duration_s):
        """After the storm, since faults would move the payments far from their waits."""
        self._world.weather.clear()
        order = partial(self._order, is_rushed=True)
        await carry_out([(3 * duration_s + self._random.uniform(0, duration_s), order) for _ in range(30)])

    async def _send(self, kind=None, tenant=None):
        random = self._random
        data = {"key": random.choice("aab")} | ({"padding": LARGE} if random.random() < 0.04 else {})
        tenant, kind = tenant or random.choice(self.tenants), kind or random.choice(self.jobs.event_types)
        await publish(self._runtime, [event := new_event(self._runtime.clock, tenant, kind, data)])
        self.events.append(event)

    async def _line_up(self):
        """Events so close together that several dispatchers put them into the same groups."""
        random, tenant = self._random, self._random.choice(self.tenants)
        send = partial(self._send, "line", tenant)
        plans = [(random.random() ** 4 * 1.5, send) for _ in range(random.randint(3, 6))]
        plans += [(random.uniform(0.2, 2), partial(self._cancel, "waits_for = 'group'"))]
        plans += [(random.uniform(1, 5), partial(self._retry, HOLDING)) for _ in range(2)]
        if random.random() < 0.4:
            plans += [(0, partial(self._world.on_call.pause, tenant, "line", random.uniform(0, 3)))]
        await carry_out(plans)

    async def _pause(self):
        random = self._random
        job = random.choice([*self.jobs.event_types, "child", "saga", "line"])
        await self._world.on_call.pause(random.choice(self.tenants), job, random.choice([0.01, 0.5, 4]))

    async def _order(self, is_rushed=False):
        tenant = self._random.choice(self.tenants)

        async def send(kind, data):
            await publish(self._runtime, [event := new_event(self._runtime.clock, tenant, kind, data)])
            return event

        order = await place_order(self._random, self._runtime.clock.new_id(), send, is_rushed)
        self.orders.append(order)
        self.events += order.events

    async def _flood(self):
        """Sends known events again, many times over, while others are on their way."""
        if small := [event for event in self.events if "padding" not in event.data]:
            self.floods += 1
            for _ in range(4):
                await publish(self._runtime, self._random.choices(small, k=8))

    async def _cancel(self, among="finished_at IS NULL OR id IN (SELECT batch FROM loops WHERE is_open)"):
        if batch := self._pick(among):
            self._world.note(f"the user cancels {batch[1]}")
            with contextlib.suppress(NotFoundError, StateError, UnavailableError):
                await self._runtime.batches.cancel(*batch)
                self.cancelled.append(batch)

    async def _retry(self, among="status = 'error'"):
        if batch := self._pick(among):
            self._world.note(f"the user retries {batch[1]}")
            with contextlib.suppress(NotFoundError, StateError, UnavailableError):
                await self._runtime.batches.retry(*batch, latest_version=False)

    async def _retry_elements(self):
        failing = "id IN (SELECT batch FROM loops WHERE error > 0{})"
        # Few loops are ready to be counted again, so those go first.
        if batch := self._pick(failing.format(" AND awaited AND NOT is_open")) or self._pick(failing.format("")):
            self._world.note(f"the user retries the elements of {batch[1]}")
            with contextlib.suppress(ConflictError, NotFoundError, StateError, UnavailableError):
                reopened = await reopen_loops(
                    self._runtime.loops,
                    self._runtime.catalogs,
                    await load_batch(self._runtime.streams, *batch),
                    None,
                    "",
                    "user",
                    None,
                )
                await reopened.owners[0].commit(*reopened.owners[1:])

    def _pick(self, condition):
        found = self._world.database.rows(f"SELECT tenant, id FROM batches WHERE {condition} ORDER BY id")
        return self._random.choice(found) if found else None
