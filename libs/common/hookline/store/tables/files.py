"""Files' names, and the blobs that have none."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from hookline.store.tables.base import Key, key_column, metadata, partial_index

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

# A blob is here from before its first byte until a name points to it, and again once none does.
loose_blobs = Table(
    "loose_blobs",
    metadata,
    key_column("key"),
    Column("sweep_at", BigInteger, nullable=False),
    Index("loose_blobs_by_sweep_time", "sweep_at"),
)
