"""Totals of batches over time, their unusual endings, and the failure events that started nothing. Only new tables."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
COUNTS = ("created", "retried", "ended", "errors")


def upgrade() -> None:
    op.create_table(
        "tallies",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "id")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("at", *COUNTS)),
    )
    op.create_table(
        "totals",
        sa.Column("tenant", Key, primary_key=True),
        *(sa.Column(name, sa.BigInteger(), primary_key=True) for name in ("span_ms", "at")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("delete_at", *COUNTS)),
    )
    op.create_index("totals_by_deletion", "totals", ["delete_at"])
    op.create_table(
        "totals_complete",
        sa.Column("subject", Key, primary_key=True),
        sa.Column("since", sa.BigInteger(), nullable=False),
    )
    op.execute("INSERT INTO totals_complete SELECT 'batches', 0 WHERE NOT EXISTS (SELECT 1 FROM tenants)")
    op.create_table(
        "endings",
        sa.Column("tenant", Key, primary_key=True),
        sa.Column("at", sa.BigInteger(), primary_key=True),
        sa.Column("batch", Key, primary_key=True),
        sa.Column("status", Key, nullable=False),
    )
    op.create_index("endings_by_age", "endings", ["at"])
    op.create_table(
        "unused_failures",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "event")),
        sa.Column("at", sa.BigInteger(), nullable=False),
    )
    op.create_index("unused_failures_by_age", "unused_failures", ["at"])
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE tallies SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)")
