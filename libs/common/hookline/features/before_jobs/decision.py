"""Runs the before jobs of a process one after another, and acts on their verdicts.

The request or action that started the process drives it while it waits. After a deferral or a crash, an executor does.
"""

from functools import partial

from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.journal.outbox import SetTimer
from hookline.core.journal.writes import Write
from hookline.core.streams.announcing import announce
from hookline.core.streams.batches import ATTENDED_GRACE_MS, start_batch
from hookline.core.streams.inline import InlineRunner
from hookline.core.streams.matching import match_jobs
from hookline.core.streams.store import StreamStore
from hookline.core.streams.stream import Stream
from hookline.core.streams.updating import retry_conflicts
from hookline.engine.verdicts import verdict_of
from hookline.features.before_jobs.rechecking import StaleError, recheck_write
from hookline.features.before_jobs.rows import Processes
from hookline.features.records.changes import RecordWrite
from hookline.features.records.staging import Staged, WaitingCaller, run_followers, stage
from hookline.features.records.store import Records
from hookline.model.entries import Verdict, Warned
from hookline.model.errors import HooklineError, StateError, UnavailableError
from hookline.model.events import Event, check_depth
from hookline.model.messages import Wake
from hookline.model.process import PROCESS_ENDED, Process

MOST_DECISIONS = 25  # for one write. A before job that changes the record itself would otherwise run for ever


def check_decision_count(decisions: int) -> None:
    """`decisions` counts those that came to nothing because the record changed while the before jobs ran."""
    if decisions >= MOST_DECISIONS:
        raise StateError(
            f"the record changed each time that its before jobs ran, up to the limit of {MOST_DECISIONS} times;"
            " does one of them write to it?"
        )


def new_process(clock: Clock, catalog: Catalog, event: Event, write: RecordWrite | None = None) -> Process:
    """Not yet saved. If its `jobs` is empty, no before job applies, and the caller can go ahead without it."""
    jobs = tuple(saved.job.name for saved in catalog.triggers.fitting(event, "before") if saved.job.active)
    before, after = (write.before, write.after) if write else (None, None)
    return Process(clock.new_id(), event, jobs, before, after)


class BeforeJobDecision:
    """The decision that before jobs make about one write or operation.

    With a `waiter`, the before jobs run inline, and so do the write's synchronous jobs. Without one, they are queued.
    """

    def __init__(
        self,
        streams: StreamStore,
        catalogs: Catalogs,
        processes: Processes,
        records: Records,
        inline: InlineRunner,
        waiter: WaitingCaller | None,
    ) -> None:
        self._streams = streams
        self._catalogs = catalogs
        self._processes = processes
        self._records = records
        self._inline = inline
        self._waiter = waiter

    async def advance(self, tenant: str, process_id: str) -> Process | None:
        """Goes on until the process is decided or deferred, or its current batch is left to another worker."""
        process = await retry_conflicts(partial(self._follow_verdicts, tenant, process_id))
        if process and process.status != "deferred" and self._waiter:
            await run_followers(self._inline, tenant, process.followers, self._waiter)
        return process

    async def _follow_verdicts(self, tenant: str, process_id: str) -> Process | None:
        while (process := await self._processes.get(tenant, process_id)) and process.status == "deferred":
            verdict = await self._last_verdict(process)
            if verdict is None or (verdict.status == "deferred" and _is_recorded(process, verdict)):
                return process
            await self._streams.journal.commit(await self._writes_after(process, verdict))
            if verdict.status == "deferred":
                return _deferred(process, verdict)
        return process

    async def _last_verdict(self, process: Process) -> Verdict | None:
        tenant, batch = process.event.tenant, process.batches[-1]
        if self._waiter:
            return verdict_of(await self._inline.run_batch(tenant, batch, attending=True))
        stream = await Stream.load(self._streams, tenant, batch)
        return verdict_of(stream.state if stream else None)

    async def begin(self, process: Process) -> list[Write]:
        """The writes that save a new process and start its first before job."""
        return await self._writes_after(process, Verdict("accepted"))

    async def _writes_after(self, process: Process, verdict: Verdict) -> list[Write]:
        """What follows a before job's verdict: the next before job, a wait, or the end of the process."""
        process = replace(process, revision=process.revision + 1)
        if verdict.status == "deferred":
            return [await self._processes.to_save(_deferred(process, verdict))]
        if verdict.status == "rejected":
            return await self._end(process, verdict)
        if verdict.reason or verdict.redirect or process.has_waited:
            process = replace(process, reason=verdict.reason, redirect=verdict.redirect)
        catalog = await self._catalogs.get(process.event.tenant)
        try:
            return await self._ask_next(catalog, process) or await self._accept(catalog, process)
        except UnavailableError:
            raise
        except HooklineError as error:
            process = replace(process, is_stale=isinstance(error, StaleError))
            ending = await self._end(process, Verdict("rejected", str(error)))
            return [*ending, *await self._warn_last_batch(process, str(error))]

    async def _warn_last_batch(self, process: Process, cause: str) -> list[Write]:
        """The last before job accepted. Without a warning, its batch would not show that the process was rejected."""
        batch = await Stream.load(self._streams, process.event.tenant, process.batches[-1]) if process.batches else None
        if batch is None:
            return []
        last_action = next(reversed(batch.state.actions), batch.state.batch.job)
        message = f"the job accepted, but process {process.id} was rejected: {cause}"
        batch.record(Warned(self._streams.clock.now_ms(), last_action, message))
        return await batch.pending()

    async def _ask_next(self, catalog: Catalog, process: Process) -> list[Write] | None:
        event = replace(process.event, id=None, process=process.id)
        for asked, name in enumerate(process.jobs, start=1):
            if (saved := catalog.jobs.get(name)) is None or not saved.job.is_before:
                continue
            for batch in (await match_jobs(self._streams, catalog, event, [saved]))[1]:
                check_depth(event.chain, name)
                process = replace(process, jobs=process.jobs[asked:], batches=(*process.batches, batch.id))
                writes: list[Write] = [await self._processes.to_save(process)]
                if self._waiter:
                    await start_batch(batch, catalog, saved.job, attended=True, outer_deadline=self._waiter.deadline)
                    # If the caller dies after the batch has ended, this timer wakes an executor to go on.
                    late = (batch.state.deadline or 0) + ATTENDED_GRACE_MS
                    writes.append(SetTimer(process.id, Wake(event.tenant, batch.id, batch.priority), late))
                else:
                    batch.enqueue()
                return writes + await batch.pending()
        return None

    async def _accept(self, catalog: Catalog, process: Process) -> list[Write]:
        staged = await self._apply_write(catalog, process) if process.record else Staged([])
        process = replace(process, event_id=staged.event_id, followers=tuple(batch.id for batch in staged.followers))
        ending = await self._end(process, Verdict("accepted", process.reason, process.redirect))
        return [*ending, *staged.writes, *[write for batch in staged.followers for write in await batch.pending()]]

    async def _apply_write(self, catalog: Catalog, process: Process) -> Staged:
        write = await recheck_write(self._records, catalog, process)
        event = replace(process.event, at=self._streams.clock.now_ms())
        if process.has_waited and event.change:
            write = write.made_now(self._streams.clock)
            event = replace(event, change=write.as_change(event.change.imported))
        return await stage(self._streams, catalog, write, event, self._waiter)

    async def _end(self, process: Process, verdict: Verdict) -> list[Write]:
        cause, now = process.event, self._streams.clock.now_ms()
        process = replace(
            process, status=verdict.status, reason=verdict.reason, redirect=verdict.redirect, ended_at=now
        )
        writes: list[Write] = [
            await self._processes.to_save(process),
            SetTimer(process.id, Wake(cause.tenant, ""), None),
        ]
        if not cause.muted:
            writes.append(
                await announce(self._streams, cause.tenant, PROCESS_ENDED, process.as_json(), cause.trace, cause.actor)
            )
        return writes


def _deferred(process: Process, verdict: Verdict) -> Process:
    return replace(process, has_waited=True, reason=verdict.reason, redirect=verdict.redirect)


def _is_recorded(process: Process, verdict: Verdict) -> bool:
    return process.has_waited and (process.reason, process.redirect) == (verdict.reason, verdict.redirect)
