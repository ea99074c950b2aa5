"""What is in users' databases and topics. A line of `stored_v1.txt` may be added; none may change."""

from pathlib import Path
from typing import get_args

import msgspec.inspect
import pytest

from hookline.adapters.vault import Vault
from hookline.core.subscriptions.keys import filed_under
from hookline.core.worker.dead_letters import DeadLetter
from hookline.engine.runs import Run
from hookline.features.schedules.schedule_state import Schedule
from hookline.model.codec import Decoder, encode
from hookline.model.entries import Entry, Status
from hookline.model.events import Dispatched
from hookline.model.ids import derived_id, ordered_id
from hookline.model.mail import Content, Mail, Progress, Summary
from hookline.model.messages import PRIORITIES, Message
from hookline.model.process import Process
from hookline.model.traces import Sampling
from hookline.model.watching import Watch

OTHERS = Dispatched, DeadLetter, Process, Run, Schedule, Mail, Content, Summary, Progress
KINDS = {kind.__name__: kind for kind in (*get_args(Message), *get_args(Entry), *OTHERS)}
LINES = [line.split(" ", 1) for line in Path(__file__).with_name("stored_v1.txt").read_text().splitlines()]


def structs_in(kind):
    if isinstance(kind, msgspec.inspect.StructType):
        yield kind
    for inner in (*(field.type for field in getattr(kind, "fields", ())), *getattr(kind, "types", ())):
        yield from structs_in(inner)
    if hasattr(kind, "item_type"):
        yield from structs_in(kind.item_type)


@pytest.mark.parametrize(("name", "text"), LINES, ids=[name for name, _ in LINES])
def test_it_is_read_and_written_as_it_always_was(name, text):
    assert encode(Decoder(name, KINDS[name])(text)) == text


def test_every_kind_has_a_line():
    assert {name for name, _ in LINES} == set(KINDS)


def test_a_field_that_was_left_out_means_what_it_always_did():
    """A value that equals its default is not stored. The defaults that are not listed here are empty."""
    structs = [each for kind in KINDS.values() for each in structs_in(msgspec.inspect.type_info(kind))]
    defaults = {f"{each.cls.__name__}.{field.name}": field.default for each in structs for field in each.fields}
    assert {name: value for name, value in defaults.items() if value and value is not msgspec.NODEFAULT} == {
        "BatchCreated.keep_days": 30,
        "BatchCreated.persistence": "all",
        "BatchCreated.priority": "medium",
        "ElementCreated.round": 1,
        "ElementRange.round": 1,
        "Event.sampling": Sampling(),
        "Gate.permits": 1,
        "Mail.format": "text",
        "Origin.sampling": Sampling(),
        "Outcome.status": "queued",
        "Process.status": "deferred",
        "Schedule.active": True,
        "Wake.priority": 1,
    }


def test_statuses_keep_their_spelling_and_priorities_their_places():
    assert set(Status) >= {"queued", "running", "waiting", "success", "error", "skipped", "cancelled"}
    assert PRIORITIES[:3] == ("high", "medium", "low")


def test_ids_are_made_as_they_always_were():
    assert derived_id("a", 1, "é") == "038600decba2dc0f3966ae897c477556"
    assert ordered_id(1_800_000_000_000_000, 5) == "6651728988000000000000000005"


def test_events_are_filed_as_they_always_were():
    filed = filed_under(Watch("paid", ("a", "b.c")), [30, "é"])
    assert filed == ("3f69025a8e9001e9a9740a692007bf8b", "------------40c0a6d2d5cb")


def test_a_value_that_was_sealed_still_opens():
    sealed = "df0b1b61:n71mSBXc3PZGl7fhkM2b1yoCMhOqPI27Y6Y+sve/vsgmYjkJ1WYvsa2l"
    assert Vault("a key for the tests only").open("acme", sealed) == {"a": "é"}
