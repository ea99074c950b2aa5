"""What a stream runs within: its job, its batch and, for an element, its loop and the results from before it."""

from collections.abc import Mapping
from functools import partial
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from hookline.adapters.telemetry.stream_changes import InLoop, action_span, trace_of
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.loops.rows import Loops
from hookline.core.loops.snapshots import about_item
from hookline.core.streams.conflicts import GoneError
from hookline.core.streams.store import StreamStore
from hookline.engine.decide import Perform, Plan, decide
from hookline.engine.evolve import fold
from hookline.engine.loops import Loop
from hookline.engine.state import ActionState, State
from hookline.model.action import ElementRules
from hookline.model.entries import BatchCreated, ElementCreated, Failure
from hookline.model.ids import is_element, owner_of
from hookline.model.job import Job
from hookline.model.schedule import ITEMS_LOOP
from hookline.sharing.copies import SharedCopies

KEEP_PARENT_CONTEXT_S = 5


class ParentContext(Struct, frozen=True):
    """What a stream inherits. For an element it is fixed when the loop opens; a batch has only its own first entry."""

    batch: BatchCreated
    results: Mapping[str, ActionState] = {}
    deadline: int | None = None
    handling: Failure | None = None
    deferrals: int = 0
    in_loop: InLoop | None = None
    item: ElementCreated | None = None  # of the nearest loop around the owner, for a parallel branch to see


class Frame(Struct, frozen=True):
    """All that is needed to run a stream, besides its own state."""

    catalog: Catalog
    job: Job
    plan: Plan
    parent: ParentContext
    loop: Loop | None = None
    element_rules: ElementRules | None = None

    def for_element(self, element: State) -> Self:
        """A loop's frame as one element has it. Only a branch, and an item of a run, differ from their siblings."""
        origin, loop, rules = element.origin, self.loop, self.element_rules
        assert isinstance(origin, ElementCreated) and loop and rules
        if loop.action == ITEMS_LOOP:
            event = about_item(self.parent.batch.event, origin.item, origin.sealed)
            return replace(self, parent=replace(self.parent, batch=replace(self.parent.batch, event=event)))
        return replace(self, plan=Plan(rules.actions_of(origin.index), in_loop=True)) if rules.branches else self

    def item_of(self, state: State) -> ElementCreated | None:
        """The element whose item is `loopElement`. A parallel branch has none of its own."""
        if self.element_rules and self.element_rules.branches:
            return self.parent.item
        return state.origin if isinstance(state.origin, ElementCreated) else None


def batch_frame(catalog: Catalog, job: Job, state: State) -> Frame:
    plan = Plan(job.actions, job.on_error)
    if (run := state.batch.event.run) and run.as_elements:
        each = {"name": "each", "type": "loop", "source": {"body": ""}, "actions": [], "processing": "sequential"}
        plan = Plan([catalog.types["loop"].model_validate(each).model_copy(update={"name": ITEMS_LOOP})])
    if job.on_cancel:
        plan = replace(plan, on_cancel=job.on_cancel)
    return Frame(catalog, job, plan, ParentContext(state.with_group))


class Frames:
    def __init__(self, streams: StreamStore, catalogs: Catalogs, loops: Loops) -> None:
        self._streams = streams
        self._catalogs = catalogs
        self._loops = loops
        self._parents = SharedCopies[tuple[str, str, int, bool], ParentContext](KEEP_PARENT_CONTEXT_S)

    async def of(self, catalog: Catalog, stream: str, state: State) -> Frame:
        """Raises GoneError if the batch has been deleted."""
        if not is_element(stream):
            return batch_frame(catalog, await self._catalogs.job(catalog, state.batch.job, state.job_version), state)
        if (loop := await self._loops.get(catalog.name, owner_of(stream))) is None:
            raise GoneError(f"there is no loop {owner_of(stream)}")
        return (await self.of_loop(catalog, loop, state.job_version)).for_element(state)

    async def of_loop(self, catalog: Catalog, loop: Loop, job_version: int) -> Frame:
        """What all of the loop's elements on this version share. See `Frame.for_element`."""
        parent = await self._shared_parent(catalog, loop)
        job = await self._catalogs.job(catalog, parent.batch.job, job_version)
        if loop.action == ITEMS_LOOP:  # the job runs for each item as it would in a batch of its own
            as_one = ElementRules(job.actions, retries=0, collect=None)
            return Frame(catalog, job, Plan(job.actions, job.on_error), parent, loop, as_one)
        rules = job.actions_by_name[loop.action].element_rules()
        assert rules
        return Frame(catalog, job, Plan(rules.actions, in_loop=True), parent, loop, rules)

    async def _shared_parent(self, catalog: Catalog, loop: Loop) -> ParentContext:
        """The owner's log is read once for all the elements that run together, or soon after one another."""
        key = loop.tenant, loop.id, loop.owner_seq, loop.inline
        return await self._parents.get(key, partial(self._read_parent, catalog, loop))

    async def _read_parent(self, catalog: Catalog, loop: Loop) -> ParentContext:
        owner = owner_of(loop.id)
        if not (entries := await self._streams.log.read(loop.tenant, owner)):
            raise GoneError(f"there is no stream {owner}")
        state = fold(entries[: loop.owner_seq])
        frame = await self.of(catalog, owner, state)
        outer, step = frame.parent, decide(frame.plan, state)
        handling = step.handling if isinstance(step, Perform) else None
        results = {**outer.results, **state.results}
        trace = trace_of(state.origin, outer.in_loop).under(action_span(owner, state, loop.action))
        return ParentContext(
            outer.batch,
            results,
            (outer.deadline or state.deadline) if loop.inline else None,  # retried elements outlive the request
            outer.handling or handling,
            outer.deferrals + state.deferrals,
            InLoop(outer.batch.job, trace),
            item=frame.item_of(state),
        )
