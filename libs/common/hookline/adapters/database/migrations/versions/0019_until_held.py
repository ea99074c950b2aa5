"""Whether a loop's `until` has held. The column has no default, so no row is written."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("loops", sa.Column("until_held", sa.Boolean()))
