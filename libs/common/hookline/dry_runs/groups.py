"""Gives a dry run's events to its job as one batch."""

from collections.abc import Sequence

from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.admission import gate_of
from hookline.core.streams.matching import match_jobs
from hookline.core.streams.store import StreamStore
from hookline.core.streams.stream import Stream
from hookline.dry_runs.budget import Halt
from hookline.language.templates import TemplateError
from hookline.model.entries import Gathered
from hookline.model.events import Event, Match
from hookline.model.gates import Control
from hookline.model.job import Job, JobVersion


async def match_group(
    streams: StreamStore, catalog: Catalog, events: Sequence[Event], saved: JobVersion
) -> tuple[Match, Stream | None]:
    """The batch of the events that pass the conditions, with its first one's match. If none passes, the first match.

    Halts if the job would make more than one batch of them.
    """
    results = [await match_jobs(streams, catalog, event, [saved]) for event in events]
    if not (passing := [(match, made[0]) for [match], made in results if made]):
        return results[0][0][0], None
    batches = [batch for _, batch in passing]
    if batches[1:]:
        if cause := await _why_apart(batches, catalog, saved.job):
            raise Halt(f"the job would not have these events in one batch: {cause}")
        batches[0].record(Gathered(batches[0].now_ms(), tuple(batch.state.batch.event for batch in batches)))
    return passing[0]


async def _why_apart(batches: Sequence[Stream], catalog: Catalog, job: Job) -> str | None:
    if job.group is None:
        return "it has no group"
    if len(batches) > job.group.size:
        return f"its group's size is {job.group.size:,}"
    if not all(batch.state.batch.checked for batch in batches):
        return "its conditions fail to render for one of them"
    control = Control("group", job.group.key, job.group.size, job.group.seconds)
    try:
        keys = {(await gate_of(batch, catalog, control)).id for batch in batches}
    except TemplateError:
        return "its group's key fails to render for one of them"
    return "their keys differ" if len(keys) > 1 else None
