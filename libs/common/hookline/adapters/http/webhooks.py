"""The Standard Webhooks signature: its keys, and the headers of a request that is signed."""

import hmac
from base64 import b64encode
from collections.abc import Sequence

from hookline.adapters.http.exchange import Request, Streamed
from hookline.model.base64_text import from_base64
from hookline.sharing.heavy import run_sized

HASHED_PER_CHARACTER = 20  # bytes, in the time that parsing one character takes


def signing_key(secret: str) -> bytes | None:
    """A `whpk_` key is public: were it read as Base64, anyone could sign. Its underscore keeps it out."""
    try:
        return from_base64(secret.strip().removeprefix("whsec_"))
    except ValueError:
        return None


async def signed(request: Request, keys: Sequence[bytes], now_s: int) -> Request:
    """The message's id is the request's own `webhook-id`, or else its `Idempotency-Key`."""
    own = {name.lower(): value for name, value in request.headers.items()}
    message_id = own.get("webhook-id") or own["idempotency-key"]
    macs = [hmac.new(key, f"{message_id}.{now_s}.".encode(), "sha256") for key in keys]

    def add(content: bytes) -> None:
        for mac in macs:
            mac.update(content)

    if isinstance(request.body, Streamed):
        async for chunk in request.body.chunks():
            await run_sized(len(chunk) // HASHED_PER_CHARACTER, add, chunk)
    elif request.body:
        await run_sized(len(request.body) // HASHED_PER_CHARACTER, add, request.body)
    added = {
        "webhook-id": message_id,
        "webhook-timestamp": str(now_s),
        "webhook-signature": " ".join(f"v1,{b64encode(mac.digest()).decode()}" for mac in macs),
    }
    return request._replace(
        headers={name: value for name, value in request.headers.items() if name.lower() not in added} | added
    )
