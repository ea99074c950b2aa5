import random

import pytest

from hookline.adapters.telemetry.causes import cause_of, mail_cause

PRIVATE = "private"
FAILED = f"the request to {PRIVATE}.example:443 failed: "
MESSAGES = [
    (f"HTTP status 503 is not accepted: {PRIVATE}", "503"),
    (f"auth.token_url gave no token: HTTP status 401: {PRIVATE}", "no_token"),
    (f"3 of 2,000 elements failed; the first: {PRIVATE}", "elements_failed"),
    (f"{FAILED}timeout after 10 s", "timeout"),
    (f"{FAILED}connection error (Connection refused)", "connection"),
    (f"{FAILED}connection error ({PRIVATE})", "bad_response"),
    (f"source: {FAILED}its name could not be resolved", "dns"),
    (f"there is no job '{PRIVATE}'", "not_found"),
    (f"template, line 3: {PRIVATE}", "template"),
    (PRIVATE, "_OTHER"),
    ("", "_OTHER"),
]


@pytest.mark.parametrize(("message", "kind"), MESSAGES)
def test_a_message_selects_its_cause(message, kind):
    assert cause_of(message).type == kind


def test_no_text_of_a_message_is_copied_wherever_it_stands():
    chance = random.Random(1)
    for _ in range(2_000):
        message, _ = chance.choice(MESSAGES)
        at = chance.randint(0, len(message))
        changed = message[:at] + chance.choice([PRIVATE, f" {PRIVATE} ", rf"\1{PRIVATE}"]) + message[at:]
        assert PRIVATE not in repr((cause_of(changed), mail_cause(changed)))


@pytest.mark.parametrize(
    ("reason", "kind"),
    [(f"550 5.1.1 no {PRIVATE}@example.com here", "550"), ("mail.example:465 cannot be reached", "connection")],
)
def test_a_mail_s_cause_is_the_server_s_code(reason, kind):
    assert mail_cause(reason).type == kind
