"""Records, the values that they hold in their entity's `unique` fields, and their indexes."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

records = Table(
    "records",
    metadata,
    key_column("tenant"),
    key_column("entity"),
    key_column("id"),
    Column("serial", Key, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("published", Boolean, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),  # of `data`, so that a read can be bounded before it is made
    Column("data", Text, nullable=False),
    # Holds every row. Being partial keeps a planner with stale statistics from using it to look for an id.
    partial_index("records_by_serial", "tenant", "entity", "serial", where="serial IS NOT NULL"),
)

# Always matches the record's current values: each write removes the keys that the record no longer has.
record_keys = Table(
    "record_keys",
    metadata,
    key_column("tenant"),
    key_column("entity"),
    key_column("id"),
    key_column("digest"),
    key_column("spelling"),
    Index("record_keys_by_value", "digest", "spelling", unique=True),
)

# The indexes that entities declare. An id is never used again, so an index that is still `ready` has always been whole.
record_indexes = Table(
    "record_indexes",
    metadata,
    key_column("tenant"),
    key_column("entity"),
    key_column("id"),
    Column("layout", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("position", Key, nullable=False),  # the last serial that was indexed, or the last key that was deleted
    Column("indexed", BigInteger, nullable=False),  # how many records the build has been through
    partial_index("record_indexes_unfinished", "tenant", "id", where="status <> 'ready'"),
)

# The content of all those indexes. A deleted tenant's tables are emptied by name, so its builds end before this one is.
record_sort_keys = Table(
    "record_sort_keys",
    metadata,
    key_column("tenant"),
    key_column("key"),
    Column("id", Key, nullable=False),
)
