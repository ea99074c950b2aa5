"""Mail, from the moment it is queued until retention deletes it."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

messages = Table(
    "messages",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("batch", Key),
    Column("created_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger),
    Column("step", Integer, nullable=False),
    Column("status", Key, nullable=False),
    Column("progress", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("folder", Text),  # in the file store, if it has anything there
    partial_index("messages_by_batch", "tenant", "batch", "id", where="batch IS NOT NULL"),
    partial_index("messages_by_end", "finished_at", where="finished_at IS NOT NULL"),
    Index("messages_by_status", "tenant", "status", "id"),
)
