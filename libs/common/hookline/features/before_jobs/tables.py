"""A row for each decision that before jobs make, or are making, about a write or an operation."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

processes = Table(
    "processes",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("revision", Integer, nullable=False),
    Column("status", Key, nullable=False),
    Column("entity", Key),
    Column("record", Key),
    Column("batch", Key),  # of the before job that started last
    Column("ended_at", BigInteger),
    Column("body", Text, nullable=False),
    Index("processes_by_status", "tenant", "status", "id"),
    partial_index("processes_by_record", "tenant", "entity", "record", "id", where="entity IS NOT NULL"),
    partial_index("processes_by_end", "ended_at", where="ended_at IS NOT NULL"),
)
