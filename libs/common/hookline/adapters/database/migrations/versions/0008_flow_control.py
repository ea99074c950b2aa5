"""Parked messages, and gates."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "parked",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "topic")),
        sa.Column("priority", sa.Integer(), primary_key=True),
        sa.Column("id", Key, primary_key=True),
        sa.Column("partition", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("parked_by_partition", "parked", ["partition", "topic", "tenant", "priority"])
    op.create_table(
        "gates",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "id")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("permits", "admitted", "waiting")),
        sa.Column("last_place", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "gate_members",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "batch", "gate")),
        sa.Column("round", sa.Integer(), primary_key=True),
        sa.Column("admitted", sa.Boolean(), nullable=False),
        sa.Column("place", sa.BigInteger(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("until", sa.BigInteger()),
    )
    op.create_index("gate_members_in_line", "gate_members", ["admitted", "tenant", "gate", "place"])
    if op.get_bind().dialect.name == "postgresql":
        eagerly = "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000"
        for table in ("parked", "gates", "gate_members"):
            op.execute(f"ALTER TABLE {table} SET ({eagerly})")
