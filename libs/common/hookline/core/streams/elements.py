"""Retries and cancels a loop's elements after the batch itself has moved past the loop."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.journal.outbox import SetTimer
from hookline.core.loops.rows import MOST_SEARCHED, ChangeLoop, Loops
from hookline.core.streams.conflicts import GoneError
from hookline.core.streams.frame import Frame, Frames
from hookline.core.streams.stream import Stream
from hookline.engine.decide import reached
from hookline.engine.loops import Loop
from hookline.model.action import Action
from hookline.model.entries import ENDED, ElementsRetried, Status
from hookline.model.errors import StateError
from hookline.model.ids import loop_id, owner_of
from hookline.model.messages import Wake
from hookline.model.times import NEVER

LOOPS_AT_ONCE = 200


class Reopened(NamedTuple):
    """One page of a batch's loops. Nothing has happened until the owners commit."""

    loops: list[Loop]
    refused: dict[str, str]  # why, by the loop's id
    owners: list[Stream]
    last: str | None  # the loop to go on after; None at the end


async def reopen_loops(
    loops: Loops, catalogs: Catalogs, batch: Stream, action: str | None, after: str, actor: str, job_version: int | None
) -> Reopened:
    """Record a new round for one page of the batch's failing loops.

    A page is as much as one transaction should take.
    """
    if batch.state.batch.event.process:
        raise StateError("a before job's elements cannot be retried: they would have no say in its process")
    if batch.state.cancelling:
        raise StateError("the batch is being cancelled, so its elements cannot be retried")
    found = await loops.of_batch(batch.tenant, batch.id, after, LOOPS_AT_ONCE + 1, "failing", action)
    page = _first_page(found)
    catalog, frames = await catalogs.get(batch.tenant), Frames(batch.store, catalogs, loops)
    owners, reopened, refused = {batch.id: batch}, [], {}
    for loop in page:
        owner = owners.get(owner_of(loop.id)) or await Stream.load(batch.store, batch.tenant, owner_of(loop.id))
        if owner is None:
            raise GoneError(f"batch {batch.id} is being deleted")
        owners[owner.id] = owner
        frame = await frames.of(catalog, owner.id, owner.state)
        owner.in_loop = frame.parent.in_loop
        if reason := _obstacle(loop, owner, frame) or _still_in_request(loop, batch):
            refused[loop.id] = reason
            continue
        version = job_version or max(loop.job_version, owner.state.job_version)
        _reopen(loop, owner, await _definition(catalogs, batch, catalog, loop, version), version, actor)
        reopened.append(loop)
    return Reopened(reopened, refused, list(owners.values()), page[-1].id if len(found) > len(page) else None)


def _first_page(loops: list[Loop]) -> list[Loop]:
    searched = 0
    for count, loop in enumerate(loops[:LOOPS_AT_ONCE], start=1):
        if (searched := searched + loop.cursor) >= MOST_SEARCHED:
            return loops[:count]
    return loops[:LOOPS_AT_ONCE]


def _obstacle(loop: Loop, owner: Stream, frame: Frame) -> str | None:
    """Why this loop's elements cannot be retried. None if they can."""
    state = owner.state
    if loop.cancelled or (frame.loop and frame.loop.cancelled):
        return "its elements were cancelled"
    handles_failure = any(each.name == loop.action for top in frame.plan.on_error for each in reached(top, state))
    done = state.actions.get(loop.action)
    if done is None or loop.id != loop_id(owner.id, state.occasion(loop.action, handles_failure)):
        return "a retry has put it aside"
    if done.status not in ENDED or (loop.awaited and not loop.is_finished):
        return "it is still running"
    written = frame.job.actions_by_name.get(loop.action)
    if done.status is not Status.SUCCESS and not (written and written.continue_on_error):
        return "it failed, so retry the element around it" if frame.loop else "it failed, so retry the batch"
    return None


def _still_in_request(loop: Loop, batch: Stream) -> str | None:
    return "it is still running" if loop.inline and not (loop.is_finished and batch.state.has_ended) else None


async def _definition(catalogs: Catalogs, batch: Stream, catalog: Catalog, loop: Loop, version: int) -> Action:
    job = await catalogs.job(catalog, batch.state.batch.job, version)
    if (written := job.actions_by_name.get(loop.action)) is None or (rules := written.element_rules()) is None:
        raise StateError(f"version {version} of job {job.name!r} has no loop {loop.action!r}")
    if rules.branches and len(rules.branches) != loop.total:
        raise StateError(f"in version {version} of job {job.name!r}, {loop.action!r} has another number of branches")
    return written


def _reopen(loop: Loop, owner: Stream, written: Action, version: int, actor: str) -> None:
    now, first = owner.now_ms(), owner.state.actions[loop.action]
    timeout_s = getattr(written, "timeout", None)  # if it is a template, the loop gets as long as it first did
    allowed_ms = (
        1000 * timeout_s if isinstance(timeout_s, int) else (first.deadline or loop.deadline) - first.started_at
    )
    anew = replace(loop, job_version=version, deadline=min(now + allowed_ms, NEVER), inline=False)
    owner.record(ElementsRetried(now, loop.action, actor, loop.id if loop.awaited else None))
    owner.writes.append(ChangeLoop(loop.tenant, loop.id, reopens_as=anew, batch_priority=owner.priority))
    if (
        loop.awaited and anew.deadline < NEVER
    ):  # in case the loop's wake is lost: the reconciler skips an owner that has ended
        owner.writes.append(SetTimer(loop.id, Wake(loop.tenant, owner.id, owner.priority), anew.deadline))


async def cancel_loops(loops: Loops, batch: Stream) -> list[str]:
    """Halts the loops that outlast an ended batch, a page to a transaction. Returns their actions' names."""
    actions, after = dict[str, None](), ""
    while (page := await loops.of_batch(batch.tenant, batch.id, after, LOOPS_AT_ONCE, "running")) or after:
        if page:
            await batch.store.journal.commit(
                [ChangeLoop(loop.tenant, loop.id, cancels=True, batch_priority=batch.priority) for loop in page]
            )
        changed = await asyncio.gather(*(loops.get(loop.tenant, loop.id) for loop in page))  # some finish first
        actions |= dict.fromkeys(loop.action for loop in changed if loop and loop.cancelled)
        after = page[-1].id if page else ""  # then once more, for those that elements have opened meanwhile
    return list(actions)
