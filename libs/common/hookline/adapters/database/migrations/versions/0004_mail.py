"""Mail messages."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "messages",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("batch", Key, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("progress", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index("messages_by_status", "messages", ["tenant", "status", "id"])
    for name, columns, where in [
        ("messages_by_batch", ["tenant", "batch", "id"], sa.text("batch IS NOT NULL")),
        ("messages_by_end", ["finished_at"], sa.text("finished_at IS NOT NULL")),
    ]:
        op.create_index(name, "messages", columns, postgresql_where=where, sqlite_where=where)
