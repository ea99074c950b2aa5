import pytest

from hookline.core.journal import outbox, relay
from hookline.core.journal.writes import OutboxRow
from hookline.model.codec import encode
from hookline.model.events import Event
from hookline.model.messages import Wake

BODIES = {
    "wake": lambda tenant: encode(Wake(tenant, "batch")),
    "event": lambda tenant: encode(Event(tenant, "event", "test", 0, "0" * 32)),
    "reference": lambda tenant: f"@{tenant}/events/0a",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
async def test_a_tenant_s_flood_neither_delays_nor_crowds_out_another_s_message(monkeypatch, body):
    published = []

    class Bus:
        async def publish(self, messages):
            published.append([message.value.decode() for message in messages])

    async def delete_nothing(*_):
        pass

    monkeypatch.setattr(outbox, "delete_sent", delete_nothing)
    monkeypatch.setattr(relay, "MOST_QUEUED_BYTES", 3_000 * len(body("a")))
    sender = relay.Relay(None, Bus())
    sender.send_soon([OutboxRow("id", 1, "batches", None, body(tenant)) for tenant in "a" * 9_000 + "b"])
    await sender.close()
    assert body("b") in published[0]
    assert sum(map(len, published)) == 3_001
