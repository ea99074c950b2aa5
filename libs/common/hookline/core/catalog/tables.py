"""What tenants define, and every version of their jobs."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import key_column, metadata

definitions = Table(
    "definitions",
    metadata,
    key_column("tenant"),
    key_column("kind"),
    key_column("name"),
    Column("revision", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    Column("saved_at", BigInteger, nullable=False),
    Column("body", Text),  # null once deleted, so that caches learn of it
    Index("definitions_by_revision", "tenant", "revision"),
)

job_versions = Table(
    "job_versions",
    metadata,
    key_column("tenant"),
    key_column("name"),
    Column("version", Integer, primary_key=True),
    Column("saved_at", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)
