"""Runs the before jobs for an API request, which waits for their decision."""

from hookline.core.journal.writes import Write
from hookline.features.before_jobs.decision import BeforeJobDecision
from hookline.features.records.staging import WaitingCaller
from hookline.model.errors import NotFoundError
from hookline.model.process import Process
from hookline_gateway.api.callers.access import Caller


def _decision(caller: Caller) -> BeforeJobDecision:
    runtime = caller.runtime
    deadline = runtime.clock.now_ms() + 1000 * runtime.settings.max_synchronous_seconds
    return runtime.before_jobs.decision(caller.gateway.runner, WaitingCaller(attended=True, deadline=deadline))


async def begin_decision(caller: Caller, process: Process) -> list[Write]:
    return await _decision(caller).begin(process)


async def await_decision(caller: Caller, process_id: str) -> Process:
    """Runs the before jobs until they have decided or deferred, and returns the process."""
    if process := await _decision(caller).advance(caller.tenant, process_id):
        return process
    raise NotFoundError(f"there is no process {process_id}")
