"""One tenant's timers make no other tenant's late."""

from collections import Counter

from hookline.core.journal.outbox import SendInOrder, SetTimer
from hookline.model.codec import decode_message, encode
from hookline.model.messages import Wake
from hookline.model.topics import Topic
from hookline_dispatcher.sweeper import ROWS_AT_ONCE, Sweeper

BACKLOG = 12 * ROWS_AT_ONCE


class Rounds:
    """Stands in for the relay, to see what each round of the sweeper sends."""

    def __init__(self, runtime):
        self._sweeper = Sweeper(runtime.database, self, runtime.clock)

    async def send(self, rows):
        self._sent.update(decode_message(row.body).tenant for row in rows)

    async def next(self):
        self._sent = Counter()
        await self._sweeper.send_due()
        return self._sent


async def set_timers(runtime, tenant, count, at_ms):
    await runtime.journal.commit([SetTimer(f"{tenant}{n}", Wake(tenant, f"{n}"), at_ms) for n in range(count)])


async def test_a_backlog_delays_no_other_timer(runtime, sent, clock):
    clock.at_ms = 1_000_000
    await set_timers(runtime, "loud", BACKLOG, 900_000)
    await set_timers(runtime, "same", 1, 900_000)
    await set_timers(runtime, "busy", ROWS_AT_ONCE // 2, 950_000)
    await set_timers(runtime, "later", 1, 1_001_000)
    rounds = Rounds(runtime)
    first = await rounds.next() + await rounds.next()
    assert (first["same"], first["busy"], first["later"]) == (1, ROWS_AT_ONCE // 2, 0)
    clock.at_ms = 1_001_000
    second = await rounds.next()
    assert second["later"] == 1
    loud = first["loud"] + second["loud"]
    while more := await rounds.next():
        loud += more["loud"]
    assert loud == BACKLOG


async def test_a_backlog_delays_no_event_that_waits_for_an_earlier_one(runtime, sent, clock):
    clock.at_ms = 1_000_000
    await set_timers(runtime, "loud", BACKLOG, 900_000)
    body = encode(Wake("quiet", "1"))
    await runtime.journal.commit([SendInOrder(Topic.EVENTS, body, "record", "quiet") for _ in range(2)])
    assert (await Rounds(runtime).next())["quiet"] == 2
