"""Reads through the events for a text, and says how far back it has got."""

import time
from collections.abc import Iterator

from hookline.model.values import JsonObject
from hookline_cli.client import Client, Query
from hookline_cli.display.formatting import local_time
from hookline_cli.display.terminal import complain

TELL_EVERY_S = 2


def read_events(client: Client, query: Query) -> Iterator[JsonObject]:
    """Newest first. A page is fetched only when it is reached."""
    cursor, tell_at = None, time.monotonic()
    while True:
        page = client.get("/events", {**query, "cursor": cursor})
        yield from page["items"]
        cursor = page["next"]
        if "searched_to" in page and (cursor is None or time.monotonic() >= tell_at):
            complain(f"{'Reading' if cursor else 'Read all'} events, back to {local_time(page['searched_to'])}")
            tell_at = time.monotonic() + TELL_EVERY_S
        if cursor is None:
            return
