"""Schedules and their runs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("batches", sa.Column("run", Key))
    op.create_table(
        "schedules",
        sa.Column("tenant", Key, primary_key=True),
        sa.Column("job", Key, primary_key=True),
        sa.Column("look_at", sa.BigInteger()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("tenant", Key, primary_key=True),
        sa.Column("id", Key, primary_key=True),
        sa.Column("job", Key, nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("finished_at", sa.BigInteger()),
        sa.Column("sweep_at", sa.BigInteger()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
    )
    op.create_index("runs_by_job", "runs", ["tenant", "job", "id"])
    for name, table, columns, where in (
        ("batches_by_run", "batches", ["tenant", "run", "id"], sa.text("run IS NOT NULL")),
        ("schedules_by_look", "schedules", ["look_at"], sa.text("look_at IS NOT NULL")),
        ("runs_unended", "runs", ["tenant", "job"], sa.text("finished_at IS NULL")),
        ("runs_by_sweep", "runs", ["sweep_at"], sa.text("sweep_at IS NOT NULL")),
    ):
        op.create_index(name, table, columns, postgresql_where=where, sqlite_where=where)
