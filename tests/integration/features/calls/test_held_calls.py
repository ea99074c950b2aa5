"""A held call whose time runs out while another process makes an attempt that the log knows nothing of."""

from unittest.mock import AsyncMock

from hookline.core.connections.changes import ChangeConnection
from hookline.core.connections.state import CallKey
from hookline.model.entries import CallHeld, Started
from hookline.model.kinds import CONNECTION
from hookline.model.messages import Wake
from hookline_gateway.gateway import Gateway
from tests.integration.core.parts import TENANT, new_batch, save_job, state_of
from tests.support.actions import call


async def test_it_fails_only_once_that_process_is_gone(runtime, sent, clock, monkeypatch):
    await Gateway(runtime).editor().save(TENANT, CONNECTION, "remote", {"url": "http://127.0.0.1:1", "hold_seconds": 5})
    await save_job(runtime, call("send", "/", connection="remote"))
    batch, now = new_batch(runtime), clock.now_ms()
    batch.record(Started(now))
    batch.record(CallHeld(now, "send", "http_request", "remote", now, "HTTP status 503"))
    await batch.commit()
    key = CallKey(TENANT, batch.id, "send", "remote")
    await runtime.connections.commit(ChangeConnection.of_call(key, lambda gate: gate.claim(key, "another process")))
    clock.at_ms += 6_000
    for alive_until, status in ((clock.at_ms + 1_000, "running"), (0, "error")):
        monkeypatch.setattr(runtime.heartbeats, "alive_until", AsyncMock(return_value=alive_until))
        await runtime.runner.wake(Wake(TENANT, batch.id))
        assert (await state_of(runtime, batch.id)).status == status
    assert "hold_seconds" in (await state_of(runtime, batch.id)).error.message
