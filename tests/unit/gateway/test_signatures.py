import hmac
from base64 import b64encode
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline_gateway.api.intake.signatures import (
    SignatureError,
    verify_github,
    verify_hmac,
    verify_slack,
    verify_standard_webhooks,
    verify_stripe,
)

NOW_S = 1_700_000_000
BODY = b'{"a": "\xff"}'
KEY = b"k" * 25
SECRET = "whsec_" + b64encode(KEY).decode()


def in_hex(key, lead=""):
    return hmac.digest(key, lead.encode() + BODY, "sha256").hex()


def in_base64(key, lead=""):
    return b64encode(bytes.fromhex(in_hex(key, lead))).decode()


# A scheme's verifier, the key that it makes of SECRET, and the headers for a key and a time.
SCHEMES = {
    "github": (verify_github, SECRET.encode(), lambda key, at: {"x-hub-signature-256": f"sha256={in_hex(key)}"}),
    "hmac in hex": (
        partial(verify_hmac, header="X-Sig", prefix="", encoding="hex"),
        SECRET.encode(),
        lambda key, at: {"x-sig": in_hex(key).upper()},
    ),
    "hmac in base64": (
        partial(verify_hmac, header="X-Sig", prefix="HMAC ", encoding="base64"),
        SECRET.encode(),
        lambda key, at: {"x-sig": f"HMAC {in_base64(key)}"},
    ),
    "slack": (
        partial(verify_slack, now_s=NOW_S),
        SECRET.encode(),
        lambda key, at: {"x-slack-request-timestamp": str(at), "x-slack-signature": f"v0={in_hex(key, f'v0:{at}:')}"},
    ),
    "stripe": (
        partial(verify_stripe, now_s=NOW_S),
        SECRET.encode(),
        lambda key, at: {"stripe-signature": f"t={at},v1={in_hex(b'old')},v1={in_hex(key, f'{at}.')},v0=00"},
    ),
    "standard_webhooks": (
        partial(verify_standard_webhooks, now_s=NOW_S),
        KEY,
        lambda key, at: {
            "webhook-id": "m1",
            "webhook-timestamp": str(at),
            "webhook-signature": f"v1a,AAAA v1,{in_base64(b'old')} v1,{in_base64(key, f'm1.{at}.')}",
        },
    ),
}


def test_the_example_in_githubs_documentation():
    headers = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert verify_github(["It's a Secret to Everybody"], headers, b"Hello, World!") is None


@pytest.mark.parametrize("scheme", SCHEMES)
def test_any_secret_may_match_but_only_for_the_signed_body(scheme):
    verify, key, sign = SCHEMES[scheme]
    verify(["", "\ud800", "next", SECRET], sign(key, NOW_S), BODY)
    for secrets, body in [([SECRET], BODY + b" "), (["next"], BODY)]:
        with pytest.raises(SignatureError, match="does not match"):
            verify(secrets, sign(key, NOW_S), body)


@pytest.mark.parametrize("secrets", [[], [""]])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_empty_secret_never_matches(scheme, secrets):
    verify, _, sign = SCHEMES[scheme]
    with pytest.raises(SignatureError, match="no usable secret"):
        verify(secrets, sign(b"", NOW_S), BODY)


@pytest.mark.parametrize(("secret", "key"), [("whsec_", b""), ("!!!!", b""), (SECRET.replace("whsec", "whpk"), KEY)])
def test_a_standard_secret_that_holds_no_secret_key_never_matches(secret, key):
    verify, _, sign = SCHEMES["standard_webhooks"]
    with pytest.raises(SignatureError, match="no usable secret"):
        verify([secret], sign(key, NOW_S), BODY)


@pytest.mark.parametrize("secret", [SECRET.removeprefix("whsec_"), SECRET.rstrip("="), SECRET + "\n"])
def test_a_standard_secret_as_people_paste_it(secret):
    verify, key, sign = SCHEMES["standard_webhooks"]
    assert verify([secret], sign(key, NOW_S), BODY) is None


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("scheme", ["slack", "stripe", "standard_webhooks"])
def test_a_signed_time_is_good_for_five_minutes(scheme, direction):
    verify, key, sign = SCHEMES[scheme]
    verify([SECRET], sign(key, NOW_S + 300 * direction), BODY)
    with pytest.raises(SignatureError, match="5 minutes"):
        verify([SECRET], sign(key, NOW_S + 301 * direction), BODY)


def test_a_fresh_time_beside_an_old_signature_does_not_pass():
    verify, key, sign = SCHEMES["stripe"]
    old = sign(key, NOW_S - 900)["stripe-signature"]
    for header in (f"t={NOW_S},{old}", f"{old},t={NOW_S}"):
        with pytest.raises(SignatureError):
            verify([SECRET], {"stripe-signature": header}, BODY)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_missing_header_is_named(scheme):
    verify, key, sign = SCHEMES[scheme]
    headers = sign(key, NOW_S)
    for missing in headers:
        with pytest.raises(SignatureError, match=f"(?i){missing} header is missing"):
            verify([SECRET], {name: value for name, value in headers.items() if name != missing}, BODY)


PIECES = ["t=", "v1=", "v1,", "v0=", "sha256=", "HMAC ", *", =-²\ud800\0", "00", str(NOW_S), "9" * 5000]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(list(SCHEMES)), st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
def test_garbage_in_any_header_is_a_signature_error(scheme, garbage):
    verify, _, sign = SCHEMES[scheme]
    headers = sign(b"another key", NOW_S)
    for name in headers:
        with pytest.raises(SignatureError):
            verify([SECRET], headers | {name: garbage}, BODY)
