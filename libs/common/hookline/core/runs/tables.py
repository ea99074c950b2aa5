"""A row for each run of a schedule."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

runs = Table(
    "runs",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("job", Key, nullable=False),
    Column("status", Key, nullable=False),
    Column("finished_at", BigInteger),
    Column("sweep_at", BigInteger),
    Column("body", Text, nullable=False),  # the columns above are copies from it, to search by
    Column("cause", Text, nullable=False),  # the event that started it
    Index("runs_by_job", "tenant", "job", "id"),
    partial_index("runs_unended", "tenant", "job", where="finished_at IS NULL"),
    partial_index("runs_by_sweep", "sweep_at", where="sweep_at IS NOT NULL"),
)
