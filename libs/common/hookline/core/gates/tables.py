"""Gates, and the batches that wait at them or hold their permits.

No index here starts with a column of the primary key, so that the planner never takes it for a look-up by key.
"""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table

from hookline.adapters.database.columns import key_column, metadata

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
)
