"""Webhook signatures. Every scheme is HMAC-SHA256; they differ in what is signed and how the result is written.

Any one of `secrets` may match, so that a secret can be rotated. `headers` has lower-case names.
"""

import hmac
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from hookline.adapters.http.webhooks import signing_key
from hookline.model.base64_text import from_base64
from hookline.model.errors import HooklineError

TOLERANCE_S = 300

_UNIX_TIME = re.compile(r"[0-9]{1,15}")


class SignatureError(HooklineError):
    """A request that does not prove that its sender knows the secret."""


def verify_hmac(
    secrets: Sequence[str],
    headers: Mapping[str, str],
    body: bytes,
    *,
    header: str,
    prefix: str,
    encoding: Literal["hex", "base64"],
) -> None:
    signature = _prefixed(headers, header, prefix)
    digests = _decoded([signature], bytes.fromhex if encoding == "hex" else from_base64)
    _verify(map(_to_bytes, secrets), body, digests, header)


def verify_github(secrets: Sequence[str], headers: Mapping[str, str], body: bytes) -> None:
    verify_hmac(secrets, headers, body, header="X-Hub-Signature-256", prefix="sha256=", encoding="hex")


def verify_slack(secrets: Sequence[str], headers: Mapping[str, str], body: bytes, *, now_s: float) -> None:
    timestamp = _required(headers, "X-Slack-Request-Timestamp")
    _check_time(timestamp, now_s, "X-Slack-Request-Timestamp")
    signed = f"v0:{timestamp}:".encode() + body
    verify_hmac(secrets, headers, signed, header="X-Slack-Signature", prefix="v0=", encoding="hex")


def verify_stripe(secrets: Sequence[str], headers: Mapping[str, str], body: bytes, *, now_s: float) -> None:
    """`Stripe-Signature: t=TIME,v1=HEX,v1=HEX`. The key is the secret as written, with its `whsec_`."""
    fields = _required(headers, "Stripe-Signature").split(",")
    timestamp = next(iter(_with_prefix(fields, "t=")), "")
    _check_time(timestamp, now_s, "Stripe-Signature")
    digests = _decoded(_with_prefix(fields, "v1="), bytes.fromhex)
    _verify(map(_to_bytes, secrets), f"{timestamp}.".encode() + body, digests, "Stripe-Signature")


def verify_standard_webhooks(secrets: Sequence[str], headers: Mapping[str, str], body: bytes, *, now_s: float) -> None:
    """`webhook-signature: v1,BASE64 v1,BASE64`. The key is the secret's base64, after its `whsec_`."""
    # Svix uses this scheme under other header names. The id header picks the names, so `dedupe` reads the signed id.
    family = "svix" if "svix-id" in headers and not headers.get("webhook-id") else "webhook"
    message_id = _required(headers, f"{family}-id")
    timestamp = _required(headers, f"{family}-timestamp")
    _check_time(timestamp, now_s, f"{family}-timestamp")
    digests = _decoded(_with_prefix(_required(headers, f"{family}-signature").split(), "v1,"), from_base64)
    keys = filter(None, map(signing_key, secrets))
    _verify(keys, _to_bytes(f"{message_id}.{timestamp}.") + body, digests, f"{family}-signature")


def _verify(keys: Iterable[bytes], signed: bytes, digests: Sequence[bytes], header: str) -> None:
    if not digests:
        raise SignatureError(f"the {header} header holds no signature in the expected form")
    expected = [hmac.digest(key, signed, "sha256") for key in keys if key]
    if not expected:
        raise SignatureError(f"the {header} header cannot be checked: the job has no usable secret")
    if not any(hmac.compare_digest(ours, theirs) for ours in expected for theirs in digests):
        raise SignatureError(f"the signature in the {header} header does not match")


def _check_time(timestamp: str, now_s: float, header: str) -> None:
    if not _UNIX_TIME.fullmatch(timestamp):
        raise SignatureError(f"the {header} header holds no time in Unix seconds")
    if abs(now_s - int(timestamp)) > TOLERANCE_S:
        raise SignatureError(f"the time in the {header} header is more than {TOLERANCE_S // 60} minutes from now")


def _required(headers: Mapping[str, str], header: str) -> str:
    value = headers.get(header.lower(), "").strip()
    if not value:
        raise SignatureError(f"the {header} header is missing")
    return value


def _prefixed(headers: Mapping[str, str], header: str, prefix: str) -> str:
    value = _required(headers, header)
    if not value.startswith(prefix):
        raise SignatureError(f"the {header} header must start with {prefix!r}")
    return value.removeprefix(prefix)


def _with_prefix(fields: Iterable[str], prefix: str) -> list[str]:
    return [field.removeprefix(prefix) for field in map(str.strip, fields) if field.startswith(prefix)]


def _decoded(texts: Iterable[str], decode: Callable[[str], bytes]) -> list[bytes]:
    """Those of `texts` that decode."""
    decoded = []
    for text in texts:
        with suppress(ValueError):
            decoded.append(decode(text))
    return decoded


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
