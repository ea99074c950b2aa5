"""The upstream Kafka topics that are read for tenants."""

from sqlalchemy import BigInteger, Column, Table, Text

from hookline.store.tables.base import key_column, metadata

sources = Table(
    "sources",
    metadata,
    key_column("tenant"),
    key_column("topic"),
    Column("format", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)
