"""A row for each file: its name, and the key of its blob."""

from sqlalchemy import BigInteger, Column, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

files = Table(
    "files",
    metadata,
    key_column("tenant"),
    key_column("name"),
    Column("size", BigInteger, nullable=False),
    Column("content_type", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("expires_at", BigInteger),
    Column("key", Key, nullable=False),
    partial_index("files_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
)
