"""Loops, and their items in chunks."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    Table,
    Text,
)

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

loops = Table(
    "loops",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("batch", Key, nullable=False),
    Column("action", Key, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("job_version", "owner_seq", "total", "width")),
    Column("deadline", BigInteger, nullable=False),
    *(Column(name, Boolean, nullable=False) for name in ("stop_on_error", "inline", "awaited")),
    Column("round", Integer, nullable=False),
    Column("cursor", Integer, nullable=False),
    Column("redo_from", Integer),
    *(Column(name, Integer, nullable=False) for name in ("running", "success", "error", "skipped")),
    Column("halt", Text),
    Column("sealing", Key, nullable=False),  # `Loop.snapshot`
    Column("until_held", Boolean),
    Column("is_open", Boolean, nullable=False),  # an index on `running` itself would be written for every element
    partial_index("loops_open", "tenant", "id", where="is_open"),
    Index("loops_by_action", "tenant", "batch", "action", "id"),
)

loop_chunks = Table(
    "loop_chunks",
    metadata,
    key_column("tenant"),
    key_column("sealing"),  # the id of the snapshot that the chunk is part of; nothing to do with encryption
    Column("start", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)
