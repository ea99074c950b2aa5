"""Commits only insert `tallies`, so they wait for no lock. The dispatcher moves those into `totals`."""

from sqlalchemy import BigInteger, Column, Index, Table

from hookline.adapters.database.columns import key_column, metadata
from hookline.engine.counts import Counts

# One row for each commit, tenant and second. Its id is ordered, and so has the time of the commit.
tallies = Table(
    "tallies",
    metadata,
    key_column("tenant"),
    key_column("id"),
    Column("at", BigInteger, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in Counts._fields),
)

# Each tally is added to its second, its minute and its hour.
totals = Table(
    "totals",
    metadata,
    key_column("tenant"),
    Column("span_ms", BigInteger, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("delete_at", BigInteger, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in Counts._fields),
    Index("totals_by_deletion", "delete_at"),
)

# The first release counts nothing, so totals are complete only since its last process ended. Unknown without a row.
totals_complete = Table(
    "totals_complete",
    metadata,
    key_column("subject"),
    Column("since", BigInteger, nullable=False),
)
