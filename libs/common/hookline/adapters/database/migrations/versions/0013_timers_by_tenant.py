"""Whose a timer is. The column has no default, so no row is written, and the index starts empty."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("tenant", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")))
    where = sa.text("tenant IS NOT NULL")
    op.create_index("outbox_by_tenant", "outbox", ["tenant", "due_at"], postgresql_where=where, sqlite_where=where)
