"""Processes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("batches", sa.Column("process", Key))
    op.create_table(
        "processes",
        sa.Column("tenant", Key, primary_key=True),
        sa.Column("id", Key, primary_key=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("entity", Key),
        sa.Column("record", Key),
        sa.Column("batch", Key),
        sa.Column("ended_at", sa.BigInteger()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("processes_by_status", "processes", ["tenant", "status", "id"])
    for name, columns, present in (
        ("processes_by_record", ["tenant", "entity", "record", "id"], sa.text("entity IS NOT NULL")),
        ("processes_by_end", ["ended_at"], sa.text("ended_at IS NOT NULL")),
    ):
        op.create_index(name, "processes", columns, postgresql_where=present, sqlite_where=present)
