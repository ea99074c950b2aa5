import random

import pytest

from hookline.core.worker.lane import Ticket
from hookline.core.worker.lanes import ROOM_FOR_REGULARS, ROOM_FOR_SHARES, SMALL_SHARE, SWEPT_AT_ONCE, Lanes
from hookline.core.worker.running_limits import deal_places

BACKLOG = 20


def queue(lanes, tenant, count=1, priority=1, weight=1, limit=1_000):
    lane = lanes.of(tenant)
    lane.limit = limit
    for number in range(count):
        lanes.add(lane, Ticket(f"{tenant}{priority}.{number}", None, priority, weight, 0))
    return lane


def start_all(lanes):
    return [ticket.message for _, ticket in iter(lanes.start_next, None)]


def serve(lanes, count, **options):
    """Starts and ends one message at a time, and returns their tenants."""
    tenants = []
    for _ in range(count):
        lane, ticket = lanes.start_next(**options)
        lanes.release(lane, ticket.weight)
        tenants.append(lane.tenant)
    return tenants


def test_tenants_with_a_backlog_are_served_in_turn_whatever_they_have_queued():
    lanes = Lanes(capacity=100)
    for tenant, count in (("a", 500), ("b", 50), ("c", BACKLOG)):
        queue(lanes, tenant, count)
    assert serve(lanes, 6) == [*"abcabc"]


@pytest.mark.parametrize("each", [1, 10, BACKLOG])
def test_a_quiet_tenant_goes_before_thousands_that_wait(each):
    lanes = Lanes(capacity=100)
    for tenant in range(2_000):
        queue(lanes, f"t{tenant}", each)
    for _ in range(10):
        queue(lanes, "quiet")
        assert "quiet" in serve(lanes, 2)


def test_a_regular_is_not_buried_by_newcomers():
    lanes = Lanes(capacity=100)
    queue(lanes, "regular")
    serve(lanes, 1)
    queue(lanes, "regular")
    for tenant in range(2_000):
        queue(lanes, f"t{tenant}")
    assert "regular" in serve(lanes, 2)


def test_a_stream_of_quiet_tenants_starves_nobody():
    lanes, served = Lanes(capacity=100), []
    queue(lanes, "busy", 100)
    queue(lanes, "first")
    for tenant in range(12):
        queue(lanes, f"t{tenant}")
        queue(lanes, "regular")
        served += serve(lanes, 1, only_for_quiet=True)
    assert {"busy", "first"} <= set(served)


def test_only_a_quiet_tenant_starts_while_enough_is_at_work():
    lanes = Lanes(capacity=100)
    queue(lanes, "busy", BACKLOG)
    queue(lanes, "quiet")
    assert serve(lanes, 1, only_for_quiet=True) == ["quiet"]
    assert lanes.start_next(only_for_quiet=True) is None


def test_a_range_counts_as_a_turn_for_each_of_its_elements():
    lanes = Lanes(capacity=100)
    queue(lanes, "wide", BACKLOG, weight=8)
    queue(lanes, "narrow", 100)
    assert serve(lanes, 18) == ["wide", *["narrow"] * 8] * 2


def test_a_tenant_keeps_to_its_limit_and_its_priorities():
    lanes = Lanes(capacity=100)
    lane = queue(lanes, "a", 3, priority=2, limit=2)
    assert start_all(lanes) == ["a2.0", "a2.1"]
    queue(lanes, "a", priority=0, limit=2)
    assert start_all(lanes) == []
    lanes.release(lane, 1)
    assert start_all(lanes) == ["a0.0"]


@pytest.mark.parametrize(("hanging", "share"), [(1, 512), (10, 93), (100, 10), (200, 5)])
def test_a_tenant_gets_its_share_after_others_have_each_taken_all_they_could(hanging, share):
    lanes = Lanes(capacity=1_024)
    for tenant in range(hanging):
        queue(lanes, f"t{tenant}", min(1_024 // (tenant + 1) + BACKLOG, 1_024), limit=1_024 if hanging == 1 else 256)
        start_all(lanes)
    queue(lanes, "b", 1_000)
    assert len(start_all(lanes)) == share


def test_a_tenant_that_came_first_does_not_get_back_what_is_over_its_share():
    lanes = Lanes(capacity=40)
    first = queue(lanes, "a", 500)
    start_all(lanes)
    second = queue(lanes, "b", 500)
    for _ in range(20):
        start_all(lanes)
        lanes.release(first, 1)
    start_all(lanes)
    assert (first.running, second.running) == (20, 20)


def test_no_number_of_tenants_takes_a_process_past_its_room_or_shuts_out_a_regular():
    lanes = Lanes(capacity=20)
    queue(lanes, "regular")
    serve(lanes, 1)
    for tenant in range(500):
        queue(lanes, f"t{tenant}-")
    assert len(start_all(lanes)) == ROOM_FOR_SHARES * 20
    queue(lanes, "regular", 10)
    assert start_all(lanes) == [f"regular1.{number}" for number in range(SMALL_SHARE)]


@pytest.mark.parametrize("seed", range(20))
def test_everything_that_is_queued_starts_once_and_within_the_bounds(seed):
    chance, lanes, in_hand, added, started = random.Random(seed), Lanes(capacity=4), [], 0, 0
    for step in range(100_000):
        if step < 300 and chance.random() < 0.3:
            count = chance.choice([1, 1, 3, BACKLOG])
            tenant = chance.randrange(30)
            queue(lanes, str(tenant), count, chance.randrange(3), chance.choice([1, 1, 3]), limit=3 + tenant)
            added += count
        if step % 50 == 0:
            lanes.sweep()
        while turn := lanes.start_next(only_for_quiet=chance.random() < 0.2):
            in_hand.append(turn)
            started += 1
            assert turn[0].running <= turn[0].limit
            assert sum(ticket.weight for _, ticket in in_hand) < ROOM_FOR_REGULARS * 4 + 3
        if in_hand and chance.random() < 0.8:
            lane, ticket = in_hand.pop(chance.randrange(len(in_hand)))
            lanes.release(lane, ticket.weight)
        if step >= 300 and started == added:
            break
    assert started == added and lanes.queued == 0


def test_a_sweep_looks_at_a_bounded_number_of_lanes_and_comes_round_to_all():
    lanes = Lanes(capacity=100)
    for tenant in range(2 * SWEPT_AT_ONCE):
        queue(lanes, f"t{tenant}", tenant % 2)
    assert [len(lanes.sweep()), len(lanes.sweep())] == [SWEPT_AT_ONCE // 2] * 2
    assert len(lanes.by_tenant) == SWEPT_AT_ONCE


@pytest.mark.parametrize("max_running", [1, 2, 10, 12, 256])
def test_a_tenants_places_are_dealt_out_evenly_and_add_up(max_running):
    places = deal_places("acme", max_running, 12)
    assert sum(places) == max_running and max(places) - min(places) <= 1


def test_a_range_wider_than_the_limit_runs_alone():
    lanes = Lanes(capacity=100)
    lane = queue(lanes, "a", 2, weight=8, limit=4)
    assert start_all(lanes) == ["a1.0"]
    lanes.release(lane, 8)
    assert start_all(lanes) == ["a1.1"]


def test_what_is_at_hand_waits_for_a_higher_priority_that_is_parked():
    lanes = Lanes(capacity=100)
    lanes.of("a").has_parked[0] = True
    queue(lanes, "a", priority=1)
    assert start_all(lanes) == []
    queue(lanes, "a", priority=0)
    assert start_all(lanes) == ["a0.0"]


def test_one_from_the_bus_is_withdrawn_even_from_in_front_of_one_drawn_back():
    lanes = Lanes(capacity=100)
    lane = queue(lanes, "a")
    lanes.add(lane, Ticket("drawn", None, 1, 1, 0, parked_as="row"))
    assert [ticket.message for ticket in lanes.withdraw(lane, 1)] == ["a1.0"]
    assert start_all(lanes) == ["drawn"] and lanes.queued == 0
