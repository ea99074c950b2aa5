"""`dead-letters`."""

import sqlite3
import time
from contextlib import closing

from hookline.adapters.bus.interface import Delivery
from hookline.core.worker.dead_letters import DeadLetter
from hookline.model.codec import encode
from hookline.model.topics import Topic
from tests.integration.cli.commands import OPERATOR_KEY


def test_dead_letters_are_listed_shown_and_discarded(hookline, server_folder, monkeypatch):
    ids = [f"{time.time_ns() // 1000:013x}{number:015x}" for number in range(3)]  # retention deletes old ones
    body = encode(DeadLetter.of(Topic.EVENTS, Delivery(0, 1, b"torn \x1b"), "not a readable message"))
    with closing(sqlite3.connect(server_folder / ".hookline/hookline.db")) as database, database:
        insert = "INSERT INTO dead_letters (id, at, topic, body) VALUES (?, 0, 'events', ?)"
        database.executemany(insert, [(each, body) for each in ids])
    assert "operator's key" in hookline("dead-letters", "list").err
    monkeypatch.setenv("HOOKLINE_API_KEY", OPERATOR_KEY)
    assert [line.split()[0] for line in hookline("dead-letters", "list").out.splitlines()] == ["ID", *ids[::-1]]
    assert "torn \\x1b" in hookline("dead-letters", "show", ids[0]).out
    stuck = hookline("dead-letters", "redrive", "--topic", "events", "--yes")
    assert stuck[:2] == (1, "Re-drove 0 dead letters; skipped 3.\n") and f"{ids[0]}: it cannot be sent" in stuck.err
    assert hookline("dead-letters", "discard", ids[0]).code == 0
    assert hookline("dead-letters", "discard", "--all", "--yes").out == "Discarded 2 dead letters.\n"
    assert hookline("dead-letters", "list").out == "There are no dead letters.\n"
