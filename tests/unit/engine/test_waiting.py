import pytest

from hookline.extension import Wait
from hookline.model.codec import decode_entry, encode
from hookline.model.entries import ActionWaiting, Deferred, Ended, Resumed, Started, Status, Verdict, Warned
from hookline.model.waiting import ForPerson, ForTime
from tests.unit.engine.given import given, succeeded

ASKS = ActionWaiting(2, "ask", "approval", 9, "why", for_person=True)
SLEEPS = ActionWaiting(2, "sleep", "delay", 9, "why")


@pytest.mark.parametrize(
    ("entries", "awaited"),
    [
        ([], None),
        ([SLEEPS], ForTime()),
        ([Deferred(2, Verdict("deferred"), 9)], ForTime()),
        ([ASKS], ForPerson()),
        ([ASKS, Warned(3, "a", "look")], ForPerson()),
        ([ASKS, Resumed(3, "ask", True, "admin")], None),
        ([ASKS, Ended(3, Status.CANCELLED)], None),
        ([ASKS, Started(9), succeeded("ask"), SLEEPS], ForTime()),
    ],
)
def test_what_a_stream_waits_for(entries, awaited):
    assert given(*entries).awaited == awaited


@pytest.mark.parametrize(("for_person", "stored"), [(False, ""), (True, ',"for_person":true')])
def test_a_wait_is_stored_as_the_first_release_reads_it(for_person, stored):
    awaited = Wait(9, "why", for_person).awaited
    text = encode(ActionWaiting.of(2, "a", "t", awaited, 9, "why", None))
    assert text == f'{{"entry":"action.waiting","at":2,"action":"a","type":"t","until":9,"reason":"why"{stored},"v":1}}'
    assert decode_entry(text).awaited == awaited
