"""Whether a source decodes its values."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("sources", sa.Column("decode", sa.Boolean(), nullable=False, server_default=sa.false()))
