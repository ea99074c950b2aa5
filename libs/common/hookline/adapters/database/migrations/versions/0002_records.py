"""Records, and the values of their unique fields."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "records",
        *(sa.Column(name, Key, nullable=False) for name in ("tenant", "entity", "id", "serial")),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("published", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("created_at", "updated_at", "size")),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "entity", "id"),
    )
    op.create_index(
        "records_by_serial",
        "records",
        ["tenant", "entity", "serial"],
        postgresql_where=sa.text("serial IS NOT NULL"),
        sqlite_where=sa.text("serial IS NOT NULL"),
    )
    op.create_table(
        "record_keys",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "entity", "id", "digest", "spelling")),
    )
    op.create_index("record_keys_by_value", "record_keys", ["digest", "spelling"], unique=True)
