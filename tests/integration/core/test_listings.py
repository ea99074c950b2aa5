"""Whichever indexes a filter is split over, its pages are what sifting all batches would give."""

import itertools
import random

from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.streams.stream import Stream
from hookline.model.entries import BatchCreated, Ended, Status
from hookline.model.events import Event
from tests.integration.core.parts import TENANT

JOBS, STATUSES, TRIGGERS = ("a", "b"), ("queued", "success", "skipped"), ("event", "web", "manual")


async def pages_of(runtime, wanted):
    found = []
    while page := await find_batches(runtime.database, TENANT, wanted, found[-1] if found else None, 7):
        found += [row.id for row in page]
    return found


async def test_every_combination_of_job_status_and_trigger(runtime, clock):
    chance, made = random.Random(3), {}
    for _ in range(60):
        clock.at_ms += chance.choice([0, 1, 100])
        kind = job, status, trigger = tuple(map(chance.choice, (JOBS, STATUSES, TRIGGERS)))
        origin = BatchCreated(clock.at_ms, job, 1, Event(TENANT, trigger, "test", clock.at_ms, "0" * 32))
        batch = Stream.create(runtime.streams, TENANT, clock.new_id(), origin)
        if status != "queued":
            batch.record(Ended(clock.at_ms, Status(status)))
        made[batch.id] = kind
        await batch.commit()

    for wanted in itertools.product((None, "a"), (None, "success", "cancelled"), (None, "web", "unheard-of")):
        fitting = [
            batch
            for batch, kind in made.items()
            if all(want in (None, has) for want, has in zip(wanted, kind, strict=True))
        ]
        assert await pages_of(runtime, BatchFilter(*wanted)) == sorted(fitting, reverse=True), wanted
