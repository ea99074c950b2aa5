"""Work that cannot go on, or that was running when a process died."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "troubles",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("work", Key, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("deaths", sa.Integer(), nullable=False),
        sa.Column("process", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.PrimaryKeyConstraint("tenant", "work"),
    )
