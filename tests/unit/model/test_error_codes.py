import re

import pytest

from hookline.core.streams.projections import BatchRow
from hookline.engine.evolve import fold
from hookline.extension import ActionError, RequestError, TryAgain
from hookline.model.entries import ActionEnded, BatchCreated, Ended, Failure, Started, Status
from hookline.model.error_codes import ErrorCode
from hookline.model.events import Event
from hookline_gateway.api.batches.views import batch_view
from tests.support.checkout import CHECKOUT


def test_the_manual_lists_exactly_the_codes():
    page = (CHECKOUT / "docs/reference/errors.md").read_text()
    assert re.findall(r"(?m)^\| `(\w+)` \|", page) == list(ErrorCode)


def test_an_extension_need_not_give_a_code():
    failures = ActionError("no"), RequestError("no", retryable=True), TryAgain("no", 1)
    assert [each.diagnosis.code for each in failures] == ["failed"] * 3


def test_an_extension_may_give_its_own_code():
    error = ActionError("no", code="chat.closed")
    assert (str(error), error.diagnosis.code) == ("no", "chat.closed")


@pytest.mark.parametrize("code", ["", "Two words", "a\n", "a" * 65])
def test_a_code_is_one_short_word(code):
    with pytest.raises(ValueError, match="lower-case"):
        ActionError("no", code=code)


def test_a_failure_stored_without_a_code_is_shown_as_unknown_and_listed_as_it_was():
    state = fold(
        [
            BatchCreated(1, "job", 1, Event("tenant", "event", "type", 1, "trace")),
            Started(2),
            ActionEnded(3, "a", "http_request", Status.ERROR, error="why"),
            Ended(3, Status.ERROR, Failure("a", "why")),
        ]
    )
    view = batch_view("tenant", "batch", state)
    assert view["error"] == {"action": "a", "message": "why", "code": "unknown"}
    assert view["actions"][0]["error_code"] == "unknown"
    assert "code" not in BatchRow.of("tenant", "batch", state).error
