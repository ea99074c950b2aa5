"""The state of connections, the calls that wait for them, and refresh tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "connection_states",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "name")),
        sa.Column("is_down", sa.Boolean(), nullable=False),
        sa.Column("waiting", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "connection_calls",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "stream", "action", "connection")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_held", "in_line")),
        sa.Column("place", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("priority", "failures")),
        *(sa.Column(name, sa.BigInteger()) for name in ("rests_until", "invited_at", "calling_since")),
        sa.Column("process", Key),
    )
    op.create_index("connection_calls_in_line", "connection_calls", ["in_line", "tenant", "connection", "place"])
    in_flight = sa.text("calling_since IS NOT NULL")
    op.create_index(
        "connection_calls_in_flight",
        "connection_calls",
        ["connection", "tenant"],
        postgresql_where=in_flight,
        sqlite_where=in_flight,
    )
    op.create_table(
        "refresh_tokens",
        *(sa.Column(name, Key, primary_key=True) for name in ("tenant", "seed")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("version", "leased_until")),
        sa.Column("sealed", sa.Text(), nullable=False),
    )
