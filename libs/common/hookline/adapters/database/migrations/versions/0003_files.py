"""Files' names, and the blobs that have none."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "files",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("content_type", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
        sa.Column("key", Key, nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name"),
    )
    expiring = sa.text("expires_at IS NOT NULL")
    op.create_index("files_by_expiry", "files", ["expires_at"], postgresql_where=expiring, sqlite_where=expiring)
    op.create_table(
        "loose_blobs",
        sa.Column("key", Key, primary_key=True),
        sa.Column("sweep_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("loose_blobs_by_sweep_time", "loose_blobs", ["sweep_at"])
