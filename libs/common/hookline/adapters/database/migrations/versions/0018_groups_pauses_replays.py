"""Groups, a burst's start, pauses and replays. No new column has a default, so no row is written."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

LATE_INDEXES = {
    "definitions_paused": "definitions (paused_at) WHERE paused_at IS NOT NULL",
    "gate_members_due": "gate_members (until) WHERE until IS NOT NULL",
}

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "open_groups",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "id")),
        sa.Column("batch", Key, nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("job_version", "priority", "size", "events")),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "group_members",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "batch")),
        sa.Column("place", sa.Integer(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "replays",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "event", "job")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("at", "counted_at")),
        sa.Column("batch", Key, nullable=False),
    )
    op.create_index("replays_by_age", "replays", ["at"])
    op.add_column("definitions", sa.Column("paused_at", sa.BigInteger()))
    op.add_column("definitions", sa.Column("unpaused_at", sa.BigInteger()))
    op.add_column("gates", sa.Column("burst_began_at", sa.BigInteger()))
    op.add_column("batches", sa.Column("replayed", sa.Boolean()))
