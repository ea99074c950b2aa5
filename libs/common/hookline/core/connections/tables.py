"""The state of each connection, and the calls that wait for it or hold one of its permits."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

# The columns beside `body` repeat parts of it, for metrics and the reconciler.
connection_states = Table(
    "connection_states",
    metadata,
    key_column("tenant"),
    key_column("name"),
    Column("is_down", Boolean, nullable=False),
    Column("waiting", Integer, nullable=False),
    Column("due_at", BigInteger),
    Column("body", Text, nullable=False),
)

connection_calls = Table(
    "connection_calls",
    metadata,
    key_column("tenant"),
    key_column("stream"),
    key_column("action"),
    key_column("connection"),
    Column("is_held", Boolean, nullable=False),
    Column("in_line", Boolean, nullable=False),
    Column("place", BigInteger, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("rests_until", BigInteger),
    Column("invited_at", BigInteger),
    Column("calling_since", BigInteger),
    Column("process", Key),
    Index("connection_calls_in_line", "in_line", "tenant", "connection", "place"),
    partial_index("connection_calls_in_flight", "connection", "tenant", where="calling_since IS NOT NULL"),
)
