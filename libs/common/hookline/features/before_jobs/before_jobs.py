"""The entry point to before jobs, for the runner, the gateway and the record actions."""

from hookline.core.catalog.cache import Catalogs
from hookline.core.streams.inline import InlineRunner
from hookline.core.streams.store import StreamStore
from hookline.features.before_jobs.decision import BeforeJobDecision
from hookline.features.before_jobs.rechecking import recheck_write
from hookline.features.before_jobs.rows import Processes
from hookline.features.records.staging import WaitingCaller
from hookline.features.records.store import Records
from hookline.model.errors import HooklineError, UnavailableError


class BeforeJobs:
    def __init__(self, catalogs: Catalogs, records: Records, processes: Processes, streams: StreamStore) -> None:
        self._catalogs = catalogs
        self._records = records
        self._processes = processes
        self._streams = streams

    def decision(self, inline: InlineRunner, waiter: WaitingCaller | None) -> BeforeJobDecision:
        return BeforeJobDecision(self._streams, self._catalogs, self._processes, self._records, inline, waiter)

    async def go_on(self, inline: InlineRunner, tenant: str, process_id: str) -> None:
        await self.decision(inline, waiter=None).advance(tenant, process_id)

    async def why_not_made(self, tenant: str, process_id: str) -> str | None:
        """Why a deferred write can no longer be made. None if it can, or if the process has no such write."""
        process = await self._processes.get(tenant, process_id)
        if process is None or not (process.record and process.has_waited):
            return None
        try:
            await recheck_write(self._records, await self._catalogs.get(tenant), process)
        except UnavailableError:
            raise
        except HooklineError as error:
            return str(error)
        return None
