"""Gates, and the batches that wait at them or hold their permits.

No index here starts with a column of the primary key, so that the planner never takes it for a look-up by key.
"""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

# A gate exists only while it has members.
gates = Table(
    "gates",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("permits", Integer, nullable=False),
    Column("admitted", Integer, nullable=False),
    Column("waiting", Integer, nullable=False),
    Column("last_place", BigInteger, nullable=False),
    Column("burst_began_at", BigInteger),  # at a debounce gate: when the first came of those that replaced each other
)

gate_members = Table(
    "gate_members",
    metadata,
    key_column("tenant"),
    key_column("batch"),
    key_column("gate"),
    Column("round", Integer, primary_key=True),
    Column("admitted", Boolean, nullable=False),
    Column("place", BigInteger, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("until", BigInteger),  # when a debounce's wait is over, or a throttle's permit is due back
    Index("gate_members_in_line", "admitted", "tenant", "gate", "place"),
    partial_index("gate_members_due", "until", where="until IS NOT NULL"),
)

# For each job and key, the batch that still takes events.
open_groups = Table(
    "open_groups",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("batch", Key, nullable=False),
    Column("job_version", Integer, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("size", Integer, nullable=False),
    Column("events", Integer, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
)

# The events that have joined a batch's first, until they move into its log.
group_members = Table(
    "group_members",
    metadata,
    key_column("tenant"),
    key_column("batch"),
    Column("place", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)
