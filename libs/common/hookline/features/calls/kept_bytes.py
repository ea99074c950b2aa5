"""Keeps a response's raw bytes for `create_file`, where they cannot be had from the action's result."""

import base64

from hookline.adapters.http.exchange import Response
from hookline.core.actions.context import ActionContext
from hookline.model.values import JsonObject
from hookline.sharing.heavy import run_sized


async def keep_bytes(context: ActionContext, response: Response, result: JsonObject) -> str | None:
    """Always encrypted: masking cannot find a secret in bytes of an unknown format."""
    text = result["responseBody"]
    if result["responseData"] is not None or (text is not None and _as_utf8(text) == response.body):
        return None
    return await run_sized(len(response.body), lambda: context.seal(base64.b64encode(response.body).decode()))


async def response_bytes(context: ActionContext, result: JsonObject, kept: str | None) -> bytes:
    """The body of an earlier response. `kept` is what `keep_bytes` gave. Empty if the response was parsed."""
    if kept is None:
        return _as_utf8(result["responseBody"] or "") if result["responseData"] is None else b""
    return await run_sized(len(kept), lambda: base64.b64decode(context.unseal(kept)))


def _as_utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
