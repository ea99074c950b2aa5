"""Takes a batch through its job's gates: group, then debounce, then concurrency, then throttle."""

from functools import partial

from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.gates import ChangeGate, GateMembers, KeepPermit, MemberKey
from hookline.core.gates.gathering import close_group, is_open, stop_gathering, take_events
from hookline.core.gates.groups import Groups
from hookline.core.gates.holding import hold_if_failed
from hookline.core.gates.members import permits_due_sooner
from hookline.core.gates.pausing import pass_pause
from hookline.core.journal.journal import Journal
from hookline.core.journal.outbox import SetTimer
from hookline.core.journal.writes import Write
from hookline.core.streams.cancelling import set_cancel_on
from hookline.core.streams.frame import Frame, batch_frame
from hookline.core.streams.scope import event_renderer
from hookline.core.streams.stream import Stream
from hookline.core.streams.warnings import warn_outside_actions
from hookline.language.templates import TemplateError
from hookline.model.entries import Ended, Failure, Held, Status
from hookline.model.gates import Control, Gate
from hookline.model.ids import derived_id
from hookline.model.job import Job
from hookline.model.messages import PermitDue
from hookline.model.values import MASK

LONGEST_SHOWN_KEY = 100
NO_LIMIT = 2**31 - 1  # the permits of a gate that its job no longer has
PERMITS_AT_ONCE = 500


async def queue_batch(stream: Stream, catalog: Catalog, job: Job, group: Gate | None = None) -> None:
    """Queue a new or retried batch, at its first gate if it has one. It takes effect with the stream's next commit.

    `group` is given for a batch that is to take further events.
    """
    if job.cancel_on and not await set_cancel_on(stream, catalog, job):
        hold_if_failed(stream, catalog)
        return
    try:
        gates = await _gates(stream, catalog, job) if job.controls else ()
    except TemplateError as error:
        fail_at_gate(stream, catalog, error)
        return
    if group:
        stream.record(Held(stream.now_ms(), (group, *gates)))
        stream.wake_at(stream.state.origin.at + group.period_ms)
    elif not _join_first(stream, catalog, gates):
        stream.enqueue()


def fail_at_gate(stream: Stream, catalog: Catalog, error: TemplateError) -> None:
    stream.record(Ended(stream.now_ms(), Status.ERROR, Failure(None, catalog.masked(str(error)), error.diagnosis)))
    hold_if_failed(stream, catalog)


async def _gates(stream: Stream, catalog: Catalog, job: Job) -> tuple[Gate, ...]:
    """A batch that is retried is never debounced, and one that has held its place does not queue for another."""
    passed = {"debounce": stream.state.round > 1, "concurrency": stream.state.slot is not None}
    return tuple([await gate_of(stream, catalog, each) for each in job.controls if not passed.get(each.kind)])


async def gate_of(stream: Stream, catalog: Catalog, control: Control) -> Gate:
    """The gate for the key that this batch's event renders."""
    origin, on_warning = stream.state.batch, partial(warn_outside_actions, stream, catalog)
    render = event_renderer(stream.store.limits, catalog, origin.event).reporting_to(on_warning)
    key, is_secret = await render.text(f"{control.kind}.key", control.key or "")
    shown = MASK if is_secret else catalog.masked(key.strip())[:LONGEST_SHOWN_KEY]
    return _with_limits(Gate(control.kind, derived_id(origin.job, control.kind, key.strip()), shown), control)


def _with_limits(gate: Gate, control: Control) -> Gate:
    period_ms, most_ms = round(control.seconds * 1000), round(control.most_seconds * 1000)
    return replace(gate, permits=control.permits, period_ms=period_ms, most_ms=most_ms)


def _as_newest(gate: Gate, catalog: Catalog, job: str) -> Gate:
    """The gate with the limits of the job's newest version, whichever the batch runs.

    Unchanged if the job is deleted.
    """
    if job not in catalog.jobs:
        return gate
    for control in catalog.jobs[job].job.controls:
        if control.kind == gate.kind:
            return _with_limits(gate, control)
    return replace(gate, permits=NO_LIMIT, period_ms=0)


def _gathering_ms(group: Gate, catalog: Catalog, job: str) -> int:
    """A save can shorten a group's time, or end it by removing `group`."""
    if job not in catalog.jobs:
        return group.period_ms
    newest = catalog.jobs[job].job.group
    return min(group.period_ms, round(newest.seconds * 1000) if newest else 0)


def _join_first(stream: Stream, catalog: Catalog, ahead: tuple[Gate, ...]) -> bool:
    """Join the first of these gates that the job still has. False if it has none of them."""
    newest = (_as_newest(gate, catalog, stream.state.batch.job) for gate in ahead)
    if not ahead or not (gates := tuple(gate for gate in newest if gate.permits != NO_LIMIT)):
        return False
    gate, now = gates[0], stream.now_ms()
    until = now + gate.period_ms if gate.kind == "debounce" else None
    stream.record(Held(now, gates))
    stream.writes.append(ChangeGate(stream.member_of(gate), gate, stream.priority, until))
    if until:
        stream.wake_at(until)
    return True


class Admission:
    """Lets queued batches through their gates, or leaves them in line."""

    def __init__(self, database: Database, journal: Journal, catalogs: Catalogs, clock: Clock) -> None:
        self._database = database
        self._journal = journal
        self._catalogs = catalogs
        self._clock = clock
        self._members = GateMembers(database)
        self._groups = Groups(database)

    async def admits(self, stream: Stream, catalog: Catalog) -> bool:
        """Whether the queued batch may start now. If not, it has ended, or will be woken."""
        if stream.state.gates and not await self._pass_gates(stream):
            return False
        if stream.state.batch.job not in catalog.ever_paused or stream.state.cancelling:
            return True
        return await pass_pause(stream, self._catalogs, catalog)

    async def stop_gathering(self, stream: Stream) -> None:
        await stop_gathering(stream, self._groups)

    async def frame_of(self, stream: Stream) -> Frame:
        catalog, state = await self._catalogs.get(stream.tenant), stream.state
        return batch_frame(catalog, await self._catalogs.job(catalog, state.batch.job, state.job_version), state)

    async def _pass_gates(self, stream: Stream) -> bool:
        gate, *ahead = stream.state.gates
        if not await (self._gather(stream, gate) if gate.kind == "group" else self._has_passed(stream, gate)):
            return False
        return not (ahead and _join_first(stream, await self._catalogs.get(stream.tenant), tuple(ahead)))

    async def _gather(self, stream: Stream, gate: Gate) -> bool:
        """Moves the group's events into the log, once it is full or its time is up."""
        if await is_open(stream, self._groups):
            catalog, origin = await self._catalogs.get(stream.tenant), stream.state.batch
            if self._clock.now_ms() < (until := origin.at + _gathering_ms(gate, catalog, origin.job)):
                stream.wake_at(until)
                return False
            await close_group(stream)
        await take_events(stream, self._groups)
        return True

    async def _has_passed(self, stream: Stream, gate: Gate) -> bool:
        member, now = await self._members.get(stream.member_of(gate)), self._clock.now_ms()
        if gate.kind == "debounce":
            if member is None:
                stream.record(Ended(now, Status.SKIPPED, reason="debounce: a newer batch took its place"))
                return False
            if member.until and now < member.until:
                newest = _as_newest(gate, await self._catalogs.get(stream.tenant), stream.state.batch.job)
                until = member.until - max(gate.period_ms - newest.period_ms, 0)
                if now < until:
                    stream.wake_at(until)
                    return False
            stream.writes.append(ChangeGate(stream.member_of(gate)))
        elif not (member and member.admitted):
            if member:
                await self._renew_limits(stream.member_of(gate), gate, stream.state.batch.job)
            return False
        return True

    async def _renew_limits(self, member: MemberKey, joined: Gate, job: str) -> None:
        """Give the gate the job's newest limits, and make a throttle's permits due sooner if its period has shrunk.

        This is why a batch is woken while it is still in line: its gate may have room under the new limits.
        """
        catalog = await self._catalogs.get(member.tenant)
        gate, is_deleted, place = _as_newest(joined, catalog, job), job not in catalog.jobs, 0
        renewal = ChangeGate(member, permits=0 if is_deleted else gate.permits)
        await self._journal.commit([renewal])
        while gate.kind == "throttle" and gate.permits != NO_LIMIT and not is_deleted:
            now = self._clock.now_ms()
            holders = await permits_due_sooner(self._database, member.tenant, gate, now, place, PERMITS_AT_ONCE)
            if not holders:
                return
            sooner = [
                write for holder in holders for write in _permit_until(MemberKey(*holder[:4]), holder.until or now)
            ]
            await self._journal.commit([renewal, *sooner])  # `renewal` locks the gate, so no holder leaves meanwhile
            place = holders[-1].place


def keep_permit(stream: Stream, catalog: Catalog, started_at: int) -> None:
    """Hold a throttle's permit for one period from the batch's start, which slow conditions can put off."""
    if throttle := stream.state.throttle:
        period_ms = _as_newest(throttle, catalog, stream.state.batch.job).period_ms
        stream.writes += _permit_until(stream.member_of(throttle), started_at + period_ms)


def _permit_until(permit: MemberKey, until: int) -> list[Write]:
    return [KeepPermit(permit, until), SetTimer(derived_id(*permit), PermitDue(*permit), until)]
