from hookline.core.worker.lanes import SMALL_SHARE, Lanes, Ticket


def queue(lanes, tenant, count=1, priority=1, weight=1, limit=1_000):
    lane = lanes.of(tenant)
    lane.limit = limit
    for number in range(count):
        lanes.add(lane, Ticket(f"{tenant}{priority}.{number}", None, priority, weight, 0))
    return lane


def start_all(lanes):
    return [ticket.message for _, ticket in iter(lanes.start_next, None)]


def test_tenants_are_served_in_turn_whatever_they_have_queued():
    lanes = Lanes(capacity=100)
    queue(lanes, "a", 3)
    queue(lanes, "b", 2)
    queue(lanes, "c")
    assert start_all(lanes) == ["a1.0", "b1.0", "c1.0", "a1.1", "b1.1", "a1.2"]


def test_a_tenant_keeps_to_its_limit_and_its_priorities():
    lanes = Lanes(capacity=100)
    lane = queue(lanes, "a", 3, priority=2, limit=2)
    assert start_all(lanes) == ["a2.0", "a2.1"]
    queue(lanes, "a", priority=0, limit=2)
    assert start_all(lanes) == []
    lanes.release(lane, 1)
    assert start_all(lanes) == ["a0.0"]


def test_a_full_process_still_starts_a_little_of_another_tenants_work():
    lanes = Lanes(capacity=20)
    queue(lanes, "a", 50)
    assert len(start_all(lanes)) == 20
    queue(lanes, "b", 50)
    assert start_all(lanes) == [f"b1.{number}" for number in range(SMALL_SHARE)]


def test_no_number_of_tenants_takes_a_process_past_twice_its_capacity():
    lanes = Lanes(capacity=20)
    for tenant in range(100):
        queue(lanes, f"t{tenant}-")
    assert len(start_all(lanes)) == 40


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
