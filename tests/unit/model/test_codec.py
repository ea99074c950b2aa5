import json
from typing import get_args

import pytest

from hookline.model.codec import decode_entry, decode_message, encode
from hookline.model.entries import (
    ActionEnded,
    ActionStarted,
    ActionWaiting,
    AttemptFailed,
    BatchCreated,
    CallHeld,
    Cancelling,
    CancelOnSet,
    Deferred,
    ElementCreated,
    ElementsRecounted,
    ElementsRetried,
    Ended,
    Entry,
    Failure,
    Gathered,
    Held,
    OnCancelBegan,
    Paused,
    Polled,
    Released,
    Resumed,
    Retried,
    Started,
    Status,
    Stop,
    Unpaused,
    Verdict,
    Warned,
)
from hookline.model.errors import MalformedError
from hookline.model.events import Event, RecordChange, WebRequest
from hookline.model.fields import Template
from hookline.model.gates import Gate
from hookline.model.messages import ElementRange, Wake
from hookline.model.waiting import Subscription
from hookline.sharing.heavy import encode_in_turn

TEXTS = {"NUL": "a\0b", "high surrogate": "a\ud800", "low surrogate": "\udfffb", "astral": "\U0001f600é", "empty": ""}
VALUES = {
    **TEXTS,
    "big integers": [2**64, -(10**400)],
    "key order": {"z": 1, "a": {"10": 1, "2": 2}, "m": 3},
    "kinds of number": [1, 1.0, True, -0.0, 1e300],
    "zero": 0,
    "false": False,
    "the codec's own keys": {"v": 2, "entry": "ended", "message": "wake"},
    "odd keys": {"\0": 1, "\ud800": 2},
}


def event(**fields):
    return Event("acme", "event", "order.paid", 1, "0" * 32, **fields)


ENTRIES = [
    BatchCreated(1, "job", 2, event(change=RecordChange(("created",), {"id": 1}), chain=("a", "b")), checked=True),
    ElementCreated(1, 2, 3, {"item": 1}, "sealed", round=2),
    Started(1, deadline=2, attended=True),
    ActionStarted(1, "a", "http_request", "process", {"url": "/"}),
    AttemptFailed(1, "a", "503", 2),
    ActionEnded(1, "a", "stop", Status.SUCCESS, stop=Stop(Status.ERROR, "why", at_once=True)),
    Warned(1, "a", "careful"),
    ElementsRetried(1, "a", "admin", "b/a"),
    ElementsRecounted(1, "a", {"total": 1}),
    Retried(1, 2, 3, ("a", "b"), 4),
    Ended(1, Status.ERROR, Failure(None, "why")),
    ActionWaiting(1, "a", "approval", 2, "why", for_person=True),
    Held(1, (Gate("throttle", "g", "key", 2, 1000),)),
    CancelOnSet(1, (Subscription(("undo",), ("key",), "spellings", 1, ("event",), 1),)),
    Gathered(1, (event(), event(data=2))),
    Paused(1),
    Unpaused(1, 2, ("a",)),
    Released(1, "admin"),
    Polled(1, "a", 202, 2),
    CallHeld(1, "a", "http_request", "crm", 1, "why"),
    Cancelling(1, "why"),
    OnCancelBegan(1),
    Resumed(1, "a", True, "admin", [1]),
    Deferred(1, Verdict("deferred", retry_after_s=1), 2, ("a",)),
]


def test_every_kind_of_entry_comes_back():
    assert {type(entry) for entry in ENTRIES} == set(get_args(Entry))
    assert [decode_entry(encode(entry)) for entry in ENTRIES] == ENTRIES


@pytest.mark.parametrize("message", [event(id="e"), Wake("acme", "b"), ElementRange("acme", "b/each", 0, 9, 2)])
def test_every_kind_of_message_comes_back(message):
    assert decode_message(encode(message)) == message


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_a_payload_comes_back_as_it_went_in_through_plain_ascii(value):
    text = encode(BatchCreated(1, "job", 1, event(data=value)))
    assert text.isascii()
    assert text.isprintable()
    assert repr(decode_entry(text).event.data) == repr(value)


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
async def test_the_quick_way_writes_the_same_text(value):
    entry = BatchCreated(1, "job", 1, event(data=value))
    assert await encode_in_turn(entry) == encode(entry)


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_typed_fields_carry_any_text_too(text):
    sent = event(source=text, request=WebRequest("job", "POST", text, {text: text}, {text: [text]}, {text: text}, text))
    assert decode_message(encode(sent)) == sent
    end = Ended(1, Status.ERROR, Failure("a", text))
    assert decode_entry(encode(end)) == end


@pytest.mark.parametrize("text", ["plain", "é"])
def test_a_setting_in_a_result_is_stored_as_its_text(text):
    assert decode_entry(encode(Ended(1, Status.SUCCESS, collected=[Template(text)]))).collected == [text]


def test_keys_that_are_not_text_are_spelt_as_json_spells_them():
    end = Ended(1, Status.SUCCESS, collected={None: 1, True: 2, 3: 3, Template("four"): 4})
    assert decode_entry(encode(end)).collected == {"null": 1, "true": 2, "3": 3, "four": 4}


def test_the_stored_form_stays_what_earlier_releases_wrote():
    assert json.loads(encode(Started(5))) == {"entry": "started", "at": 5, "v": 1}


def test_a_field_that_a_newer_release_added_is_passed_over():
    assert decode_entry('{"entry":"started","at":5,"colour":"red","v":1}') == Started(5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"entry":"started","at":5,"v":2}', "format version 1 only"),
        ('{"entry":"started","at":5}', "format version 1 only"),
        ("[]", "format version 1 only"),
        ('{"entry":"dreamt","at":5,"v":1}', "dreamt"),
        ('{"entry":"started","at":"noon","v":1}', r"\$\.at"),
        ('{"entry":"started","at":5,', "Expecting"),
        pytest.param("[" * 2_000_000, "(recursion|Stack overflow)", id="too deep"),
    ],
)
def test_what_cannot_be_read_says_why(text, cause):
    with pytest.raises(MalformedError, match=f"not a readable log entry: .*{cause}"):
        decode_entry(text)
