import pytest

from hookline.adapters.telemetry.causes import cause_of, mail_cause
from hookline.extension import ActionError
from hookline.model.error_codes import no_such, status_not_accepted
from hookline.model.limits import Limits
from hookline.model.mail import MessageStatus, Outcome

PRIVATE = "private"


@pytest.mark.parametrize(
    ("diagnosis", "cause"),
    [
        (status_not_accepted(503), ("503", "HTTP status 503 is not accepted")),
        (no_such("job"), ("not_found", "there is no such job")),
        (Limits().exceeded("max_elements", PRIVATE).diagnosis, ("limit", "past the limit HOOKLINE_MAX_ELEMENTS")),
    ],
)
def test_a_span_gets_the_code_or_the_status_and_the_summary(diagnosis, cause):
    assert cause_of(diagnosis) == cause


@pytest.mark.parametrize("diagnosis", [None, ActionError(PRIVATE).diagnosis, ActionError("", code=PRIVATE).diagnosis])
def test_nothing_is_told_of_an_error_with_no_summary(diagnosis):
    assert cause_of(diagnosis).type == "_OTHER"
    assert PRIVATE not in repr(cause_of(diagnosis))


@pytest.mark.parametrize(
    ("known", "kind"), [({"smtp_code": 550}, "550"), ({"not_composed": True}, "_OTHER"), ({}, "connection")]
)
def test_a_mail_s_cause_is_the_server_s_code(known, kind):
    cause = mail_cause(Outcome(MessageStatus.FAILED, f"450 {PRIVATE}", **known))
    assert cause.type == kind
    assert PRIVATE not in cause.description
