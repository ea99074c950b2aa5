"""Hides secrets that come back in a response or an error."""

import json
from collections.abc import Collection, Iterable, Iterator
from operator import is_
from urllib.parse import quote, quote_plus

from hookline.model.slicing import give_way, giving_way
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
    present = [secret for secret in giving_way(secrets) if dump_json(secret)[1:-1] in whole]
    return _replace(value, sorted(present, key=len, reverse=True)) if present else value


def _replace(value: Json, secrets: list[str]) -> Json:
    """A part that holds no secret is not copied."""
    give_way()
    if isinstance(value, dict):
        fields = {_replace(key, secrets): _replace(item, secrets) for key, item in value.items()}
        return value if _are_same(fields, value) and _are_same(fields.values(), value.values()) else fields
    if isinstance(value, list):
        items = [_replace(item, secrets) for item in value]
        return value if _are_same(items, value) else items
    if isinstance(value, str):
        for secret in secrets:
            if secret in value:
                value = value.replace(secret, MASK)
        return value
    return MASK if dump_json(value) in secrets else value


def _are_same(new: Collection[Json], old: Collection[Json]) -> bool:
    return all(giving_way(map(is_, new, old)))
