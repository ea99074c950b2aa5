"""Gateways that ask before jobs about writes and operations, and may die over it, and what must hold of verdicts."""

import asyncio
import contextlib
from collections import Counter
from functools import partial

from hookline.core.worker.service import Service
from hookline.features.before_jobs.decision import new_process
from hookline.features.records.changes import RecordWrite
from hookline.features.records.staging import WaitingCaller, Writer, event_of
from hookline.model.codec import Decoder
from hookline.model.entries import Status
from hookline.model.errors import UnavailableError
from hookline.model.events import Event
from hookline.model.kinds import ENTITY, OPERATION
from hookline.model.process import PROCESS_ENDED, Process
from hookline.model.traces import Trace
from tests.simulation.history import grouped
from tests.simulation.parts import Part
from tests.support.actions import render, when

GUARDED = "document"
JUDGES = {
    "operation": {"type": "operation", "name": "publish", "when": "before"},
    "record": {"type": "record", "entity": GUARDED, "events": ["created"], "when": "before"},
}
_decode_process = Decoder[Process]("process", Process)


class BeforeJobs(Part):
    """Two jobs are asked in turn. The data says which of them defers in its first round, and which rejects."""

    must_drain = ("processes WHERE ended_at IS NULL",)

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.services = {"gateway": lambda process: Service([], [partial(self._serve, process.runtime)])}
        self._requests = asyncio.Queue()
        self._answers = {}

    def actions(self):
        return [self._write]

    def _write(self, name, place):
        data = self._fate() | {"place": place}
        return {"name": name, "type": "create_record", "entity": GUARDED, "data": data, "fire_events": True}

    def _fate(self):
        return {"defers": self.random.choice([0, 0, 0, 1, 2]), "rejects": self.random.choice([0, 0, 0, 0, 1, 2])}

    async def define(self):
        jobs = self.world.user.jobs
        await self.save(ENTITY, GUARDED, {})
        await self.save(OPERATION, "publish", {})
        await self.save_job("accepted", JUDGES["record"] | {"when": "after"}, [render("text")])
        for kind, trigger in JUDGES.items():
            for number in (1, 2):
                defer = {"name": "defer", "type": "verdict", "status": "deferred", "retry_after": 1}
                reject = {"name": "reject", "type": "verdict", "status": "rejected"}
                actions = [
                    *(jobs.call("") | {"once": True} for _ in range(self.random.random() < 0.5)),
                    when("if_deferred", f"event.getData().defers == {number} and process.round == 1", defer),
                    when("if_rejected", f"event.getData().rejects == {number}", reject),
                ]
                await self.save_job(f"judge_{kind}{number}", trigger, actions)

    async def act(self, duration_s):
        random = self.random
        for number in range(random.randint(2, 4) * self.world.scale):
            data = self._fate() | {"place": f"request {number}"}
            request = random.choice(self.world.user.tenants), random.choice([*JUDGES]), data
            self.world.loop.call_later(random.uniform(0, duration_s * 0.7), self._requests.put_nowait, request)
        await asyncio.sleep(duration_s)

    async def _serve(self, runtime):
        async with asyncio.TaskGroup() as requests:
            while True:
                requests.create_task(self._ask(runtime, *await self._requests.get()))

    async def _ask(self, runtime, tenant, kind, data):
        """As the gateway's routes do."""
        clock = runtime.clock
        waiter = WaitingCaller(attended=True, deadline=clock.now_ms() + 1000 * runtime.settings.max_synchronous_seconds)
        with contextlib.suppress(UnavailableError):
            catalog, trace, write = await runtime.catalogs.get(tenant), clock.new_trace_id(), None
            if kind == "record":
                write = await RecordWrite.create(catalog.entity(GUARDED), None, data, True, clock)
                event = event_of(clock, tenant, write, Writer("user", Trace(trace)))
            else:
                event = Event(tenant, "operation", "publish", clock.now_ms(), trace, clock.new_id(), data)
            process, decision = (
                new_process(clock, catalog, event, write),
                runtime.before_jobs.decision(runtime.runner, waiter),
            )
            await runtime.journal.commit(await decision.begin(process))
            self._answers[process.id] = (await decision.advance(tenant, process.id)).status

    def checks(self):
        return [self.verdicts_are_followed, only_accepted_writes_are_made, actions_agree_with_their_writes]

    def verdicts_are_followed(self, history):
        asked = grouped((state.batch.event.process, state) for state in history.batches.values())
        announced = grouped((event["data"]["id"], event["data"]["status"]) for event in history.events[PROCESS_ENDED])
        for process in _processes(history):
            data = process.after.data if process.after else process.event.data
            judges = [int(state.batch.job[-1]) for state in asked[process.id]]
            ends = [state.status for state in asked[process.id]]
            has_failed = ends[-1] is not Status.SUCCESS
            status = "rejected" if has_failed or data["rejects"] else "accepted"
            due = [1, 2][: data["rejects"] or 2]
            if process.status != status or judges != due[: len(judges) if has_failed else 2]:
                yield f"{process.id} is {process.status} for {data}, after the jobs {judges} ended {ends}"
            if any(end is not Status.SUCCESS for end in ends[:-1]):
                yield f"{process.id} went on after a job that had failed"
            if self._answers.get(process.id, "deferred") not in ("deferred", process.status):
                yield f"{process.id} is {process.status}, and its caller was told otherwise"
            if announced[process.id] != [process.status] * (not process.event.muted):
                yield f"{process.id} is {process.status}, and was announced as {announced[process.id]}"

    def seen(self, history):
        for process in _processes(history):
            yield f"process {process.status}{' after a wait' * process.has_waited}"
            if process.event.caller:
                yield "process of an action"
            elif process.id not in self._answers:
                yield "process that lost its caller"


def only_accepted_writes_are_made(history):
    accepted = Counter(each.after.id for each in _processes(history) if each.after and each.status == "accepted")
    stored = Counter(record for record, _, _ in history.records[GUARDED])
    followed = Counter(
        state.batch.event.change.record["id"] for state in history.batches.values() if state.batch.job == "accepted"
    )
    for record in sorted(accepted | stored | followed):
        if (counts := (accepted[record], stored[record], followed[record])) != (1, 1, 1):
            yield f"{record} was accepted, stored and followed up {counts} times"


def actions_agree_with_their_writes(history):
    """An action that is cancelled while its before jobs run may have written or not."""
    written = Counter(data["place"] for _, _, data in history.records[GUARDED])
    yield from (f"{place} wrote {count} records" for place, count in written.items() if count > 1)
    ends = {
        f"{stream}/{action.name}": action.status
        for stream, state in history.states.items()
        for action in state.actions.values()
        if action.type == "create_record" and action.name.startswith("extra")
    }
    for place, status in ends.items():
        if status is not Status.CANCELLED and written[place] != (status is Status.SUCCESS):
            yield f"{place} is {status}, and wrote {written[place]} records"


def _processes(history):
    return [
        _decode_process(history.unpacked(body)) for (body,) in history.rows("SELECT body FROM processes ORDER BY id")
    ]
