"""Tenants, and what they define."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from hookline.store.tables.base import Key, key_column, metadata

tenants = Table(
    "tenants",
    metadata,
    key_column("name"),
    Column("created_at", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # moves with every change to the tenant or its definitions
    Column("body", Text, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("digest", Key, nullable=False),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Index("api_keys_by_digest", "digest", unique=True),
)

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
