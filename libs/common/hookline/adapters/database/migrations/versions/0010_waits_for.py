"""What a waiting batch waits for. Neither column has a default or an index, so no row is read or written."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("batches", sa.Column("waits_for", sa.Text()))
    op.add_column("batches", sa.Column("waits_for_seq", sa.Integer()))
