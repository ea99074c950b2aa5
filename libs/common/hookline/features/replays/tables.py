"""Which stored events have been replayed to which job."""

from sqlalchemy import BigInteger, Column, Index, Table

from hookline.adapters.database.columns import Key, key_column, metadata

replays = Table(
    "replays",
    metadata,
    key_column("tenant"),
    key_column("event"),
    key_column("job"),
    Column("at", BigInteger, nullable=False),  # the event's, so that both are deleted at the same age
    Column("counted_at", BigInteger, nullable=False),  # tells one replay from another. Only the latest is kept
    Column("batch", Key, nullable=False),
    Index("replays_by_age", "at"),
)
