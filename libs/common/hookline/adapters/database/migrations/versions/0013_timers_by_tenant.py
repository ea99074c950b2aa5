"""Whose a timer is. The column has no default, so no row is written."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

LATE_INDEXES = {"outbox_by_tenant": "outbox (tenant, due_at) WHERE tenant IS NOT NULL"}


def upgrade() -> None:
    op.add_column("outbox", sa.Column("tenant", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")))
