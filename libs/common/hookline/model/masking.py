"""Hides secrets that come back in a response or an error."""

import json
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from hookline.model.values import MASK, Json, dump_json

SHORTEST_MASKED = 4  # masking a shorter text would garble all others, and hide nothing


def spellings(secret: Json) -> Iterator[str]:
    """Each text in a secret value, as it stands in plain text, in JSON and in a URL."""
    if isinstance(secret, dict | list):
        for item in secret.values() if isinstance(secret, dict) else secret:
            yield from spellings(item)
    elif secret is not None and not isinstance(secret, bool) and len(text := str(secret).strip()) >= SHORTEST_MASKED:
        in_json = dump_json(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
        octets = text.encode(errors="surrogatepass")
        in_url = quote(octets), quote(octets, safe=""), quote_plus(octets)
        yield from {text, *in_json, *(spelling.replace("/", "\\/") for spelling in in_json), *in_url}


def masked(value: Json, secrets: Iterable[str]) -> Json:
    """The value with each secret masked. If it holds none, the same object is returned."""
    if not (secrets := list(secrets)):
        return value
    whole = dump_json(value)
    present = [secret for secret in secrets if dump_json(secret)[1:-1] in whole]
    hidden = _replace(value, sorted(present, key=len, reverse=True)) if present else value
    return value if hidden == value else hidden


def _replace(value: Json, secrets: list[str]) -> Json:
    if isinstance(value, dict):
        return {_replace(key, secrets): _replace(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, MASK)
        return value
    return MASK if dump_json(value) in secrets else value
