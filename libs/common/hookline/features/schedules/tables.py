"""A row for each job that has a `schedule` trigger."""

from sqlalchemy import BigInteger, Column, Table, Text

from hookline.adapters.database.columns import key_column, metadata, partial_index

schedules = Table(
    "schedules",
    metadata,
    key_column("tenant"),
    key_column("job"),
    Column("look_at", BigInteger),  # a copy from the body, to search by
    Column("body", Text, nullable=False),
    partial_index("schedules_by_look", "look_at", where="look_at IS NOT NULL"),
)
