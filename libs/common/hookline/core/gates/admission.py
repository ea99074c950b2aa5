"""Takes a batch through its job's gates: debounce, then concurrency, then throttle."""

from functools import partial

from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.gates import ChangeGate, GateMembers, KeepPermit, MemberKey
from hookline.core.gates.members import permits_due_sooner
from hookline.core.journal.journal import Journal
from hookline.core.journal.outbox import SetTimer
from hookline.core.journal.writes import Write
from hookline.core.streams.cancelling import set_cancel_on
from hookline.core.streams.scope import event_renderer
from hookline.core.streams.stream import Stream
from hookline.core.streams.warnings import warn_outside_actions
from hookline.language.templates import TemplateError
from hookline.model.entries import Ended, Failure, Held, Status
from hookline.model.gates import Gate
from hookline.model.ids import derived_id
from hookline.model.job import Job
from hookline.model.messages import PermitDue
from hookline.model.values import MASK

LONGEST_SHOWN_KEY = 100
NO_LIMIT = 2**31 - 1  # the permits of a gate that its job no longer has
PERMITS_AT_ONCE = 500


async def queue_batch(stream: Stream, catalog: Catalog, job: Job) -> None:
    """Queue a new or retried batch, at its first gate if it has one. It takes effect with the stream's next commit."""
    if job.cancel_on and not await set_cancel_on(stream, catalog, job):
        return
    try:
        gates = await _gates(stream, catalog, job) if job.controls else ()
    except TemplateError as error:
        stream.record(Ended(stream.now_ms(), Status.ERROR, Failure(None, catalog.masked(str(error)), error.diagnosis)))
        return
    if not _join_first(stream, catalog, gates):
        stream.enqueue()


async def _gates(stream: Stream, catalog: Catalog, job: Job) -> tuple[Gate, ...]:
    on_warning = partial(warn_outside_actions, stream, catalog)
    render = event_renderer(stream.store.limits, catalog, stream.state.batch.event).reporting_to(on_warning)
    gates = []
    for kind, written_key, permits, seconds in job.controls:
        if kind != "debounce" or stream.state.round == 1:  # a batch that is retried is never debounced
            key, is_secret = await render.text(f"{kind}.key", written_key or "")
            shown = MASK if is_secret else catalog.masked(key.strip())[:LONGEST_SHOWN_KEY]
            gates.append(Gate(kind, derived_id(job.name, kind, key.strip()), shown, permits, round(seconds * 1000)))
    return tuple(gates)


def _as_newest(gate: Gate, catalog: Catalog, job: str) -> Gate:
    """The gate with the limits of the job's newest version, whichever the batch runs.

    Unchanged if the job is deleted.
    """
    if job not in catalog.jobs:
        return gate
    for control in catalog.jobs[job].job.controls:
        if control.kind == gate.kind:
            return replace(gate, permits=control.permits, period_ms=round(control.seconds * 1000))
    return replace(gate, permits=NO_LIMIT, period_ms=0)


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

    async def pass_gates(self, stream: Stream) -> bool:
        """Whether the batch may start now. If not, it has ended, or will be woken."""
        if not (gates := stream.state.gates):
            return True
        gate = gates[0]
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
        return not (gates[1:] and _join_first(stream, await self._catalogs.get(stream.tenant), gates[1:]))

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
    if (gates := stream.state.gates) and gates[0].kind == "throttle":
        period_ms = _as_newest(gates[0], catalog, stream.state.batch.job).period_ms
        stream.writes += _permit_until(stream.member_of(gates[0]), started_at + period_ms)


def _permit_until(permit: MemberKey, until: int) -> list[Write]:
    return [KeepPermit(permit, until), SetTimer(derived_id(*permit), PermitDue(*permit), until)]
