"""The gate's rules, on a clock that the test moves."""

from random import Random

import msgspec
import pytest

from hookline.core.connections.breaker import Answered, Breaker, Inconclusive, Unavailable
from hookline.core.connections.changes import decode_state
from hookline.core.connections.gate import EXPECTED_FOR_MS, Gate, InOtherHands, NotYet, Permit
from hookline.core.connections.slots import Slots
from hookline.core.connections.state import CallKey, GateState
from hookline.model.connection import Connection

DOWN = Unavailable("503")


class Scene:
    def __init__(self, **settings):
        self.now, self.state, self.calls = 1_000_000, GateState(), {}
        self.gate.define(Connection(name="crm", url="https://crm.example", **settings))

    @property
    def gate(self):
        self.state = decode_state(msgspec.json.encode(self.state))
        return Gate(self.state, self.calls, self.now)

    def claim(self, name, process="p", **options):
        return self.gate.claim(key(name), process, **options)

    def join(self, name, failures=None):
        self.gate.join(
            key(name), "p", self.calls[key(name)].since if key(name) in self.calls else self.now, 1, failures, None
        )

    def finish(self, name, report):
        self.gate.finish(key(name), "p", report)

    def invite(self):
        gate = self.gate
        after, count = gate.to_invite()
        line = sorted(
            (call for call in self.calls.values() if call.in_line and call.place > after), key=lambda call: call.place
        )
        if count:
            gate.call_out(line[:count], are_invited=True)
        return [call.stream for call in line[:count]]


def key(name):
    return CallKey("acme", name, "push", "crm")


@pytest.mark.parametrize(("limit", "period_ms"), [(1, 1_000), (7, 1_000), (100, 1_000), (1, 2_000), (50, 60_000)])
def test_no_period_has_more_starts_than_the_limit_and_few_are_wasted(limit, period_ms):
    slots, random, now, starts = Slots(limit, period_ms), Random(limit), 0, []
    for _ in range(20 * limit):
        now += random.choice([0, 0, 0, 1])
        starts.append(now := slots.take(slots.next_at(now)))
    assert min(last - first for first, last in zip(starts, starts[limit:], strict=False)) >= period_ms
    assert starts[-1] <= 20 * period_ms * 1.02 + 1_000
    assert len(slots.buckets) <= 101


def test_a_pause_earns_no_burst():
    slots = Slots(10, 1_000)
    slots.take(0)
    assert [slots.take(60_000) for _ in range(3)] == [60_000, 60_100, 60_200]


def test_five_failures_in_a_row_bring_it_down_and_the_pauses_double_up_to_a_minute():
    breaker = Breaker()
    for report in (*[DOWN] * 4, Answered(), *[DOWN] * 4):
        breaker.take(report, False, 10)
    breaker.take(DOWN._replace(answered_at=11), False, 12)
    assert (breaker.is_down, breaker.failures) == (False, 1)
    for _ in range(50):  # calls that were in flight do not lengthen the pause
        breaker.take(DOWN, False, 20)
    pauses = []
    for _ in range(8):
        pauses.append(breaker.pause_ms // 1000)
        breaker.take(DOWN, True, breaker.probe_at)
    assert (breaker.since, pauses) == (20, [1, 2, 4, 8, 16, 32, 60, 60])


def test_each_test_is_by_another_call_and_an_answer_lets_the_rest_go_oldest_first():
    scene = Scene()
    for name in "abcde":
        scene.finish(name, DOWN)
        scene.join(name, failures=1)
    assert scene.invite() == [] and isinstance(scene.claim("new", deadline=scene.now + 9_000), NotYet)
    tested = []
    for report in (*[DOWN] * 6, Answered()):
        scene.now = scene.state.breaker.probe_at
        [name] = scene.invite() or scene.invite()  # the first look may find the end of the line
        assert isinstance(scene.claim(name), Permit) and scene.invite() == []
        scene.finish(name, report)
        if report is DOWN:
            scene.join(name, failures=2)
        tested.append(name)
    assert ("".join(tested), scene.invite()) == ("abcdeab", list("acde"))


def test_a_test_that_says_nothing_does_not_let_the_next_call_go_at_once():
    scene = Scene()
    for name in "abcde":
        scene.finish(name, DOWN)
        scene.join(name)
    scene.now = scene.state.breaker.probe_at
    [name] = scene.invite()
    scene.claim(name)
    scene.finish(name, Inconclusive())
    assert (scene.invite(), scene.gate.next_look()) == ([], scene.now + 2_000)


def test_a_second_request_under_one_permit_needs_room_in_the_period():
    scene = Scene(rate={"limit": 2, "per_seconds": 60})
    scene.claim("a")
    assert [scene.gate.take_slot(), scene.gate.take_slot()] == [scene.now + 500, None]


def test_a_newcomer_does_not_overtake_and_a_lost_invitation_does_not_stall_the_line():
    scene = Scene(max_in_flight=1)
    assert isinstance(scene.claim("a"), Permit)
    for name in "bc":
        assert isinstance(scene.claim(name), NotYet)
        scene.join(name)
    scene.finish("a", Answered())
    assert scene.invite() == ["b"] and isinstance(scene.claim("new"), NotYet) and scene.invite() == []
    scene.now = scene.gate.next_look()
    assert scene.now == 1_000_000 + EXPECTED_FOR_MS and scene.invite() == ["c"]
    assert isinstance(scene.claim("c"), Permit) and isinstance(scene.claim("b"), NotYet)


def test_a_synchronous_job_gets_the_next_permit():
    scene = Scene(max_in_flight=1)
    scene.claim("a")
    scene.join("b")
    refusal = scene.claim("sync", deadline=scene.now + 5_000)
    scene.finish("a", Answered())
    assert scene.invite() == []
    scene.now = refusal.ask_at
    assert isinstance(scene.claim("sync", deadline=scene.now + 5_000), Permit)


def test_a_call_stays_with_its_process_until_that_is_known_to_be_dead():
    scene = Scene(max_in_flight=1)
    scene.claim("a")
    assert scene.claim("a", "other") == InOtherHands("p")
    assert isinstance(scene.claim("a", "other", takes_over="p"), Permit)
    scene.finish("a", None)  # the first process thaws
    assert scene.state.in_flight == 1


def test_a_cancelled_call_keeps_its_permit_until_its_request_ends():
    scene = Scene(max_in_flight=1)
    scene.join("a")
    scene.invite()
    scene.claim("a")
    scene.gate.leave(key("a"))
    assert isinstance(scene.claim("b"), NotYet)
    scene.finish("a", Answered())
    assert (scene.calls, scene.state.waiting, scene.state.in_flight) == ({}, 0, 0)


def test_the_stored_form_reads_as_it_always_did():
    stored = (
        '{"hold_ms":1,"slots":{"limit":2,"period_ms":3,"next_at_us":4,"buckets":[[5,6]]},"max_in_flight":7,'
        '"breaker":{"is_down":true,"since":8,"failures":9,"failed_at":1,"last_error":"e","held_until":2,"pause_ms":3,'
        '"probe_at":4},"waiting":5,"in_line":6,"in_flight":7,"joined":8,"invited":{"9":1},"kept_until":2,'
        '"probe":["s","a"],"probed_place":3,"due_at":4}'
    )
    assert msgspec.json.encode(decode_state(stored)).decode() == stored
