"""The indexes that entities declare, and each process's level, by which they wait for an upgrade to end."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "record_indexes",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "entity", "id")),
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("position", Key, nullable=False),
        sa.Column("indexed", sa.BigInteger(), nullable=False),
    )
    unfinished = sa.text("status <> 'ready'")
    op.create_index(
        "record_indexes_unfinished",
        "record_indexes",
        ["tenant", "id"],
        postgresql_where=unfinished,
        sqlite_where=unfinished,
    )
    op.create_table(
        "record_sort_keys",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "key")),
        sa.Column("id", Key, nullable=False),
    )
    op.add_column("heartbeats", sa.Column("level", sa.BigInteger()))
