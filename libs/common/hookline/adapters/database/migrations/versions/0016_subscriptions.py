"""The events that batches wait for or are cancelled by, and the subscriptions of those batches."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

LATE_INDEXES = {
    "batches_waiting": "batches (tenant, id) WHERE status = 'waiting' AND coalesce(waits_for, '') <> 'event'"
}

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "event_keys",
        *_keys("tenant", "key", "place"),
        sa.Column("event", Key, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("spellings", sa.Text(), nullable=False),
        sa.Column("woken_to", Key),
    )
    op.create_index("event_keys_by_age", "event_keys", ["at"])
    _partial_index("event_keys_still_waking", "event_keys", "place", "woken_to IS NOT NULL")
    op.create_table(
        "subscriptions",
        *_keys("tenant", "key", "stream"),
        sa.Column("rule", sa.Integer(), primary_key=True),
        sa.Column("first_place", Key, nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("spellings", "passed")),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("look_at", sa.BigInteger()),
    )
    _partial_index("subscriptions_by_look", "subscriptions", "look_at", "look_at IS NOT NULL")
    op.create_table("event_key_locks", *_keys("tenant", "key"))
    op.create_table(
        "event_effects", *_keys("tenant", "event", "effect", "batch"), sa.Column("at", sa.BigInteger(), nullable=False)
    )
    op.create_index("event_effects_by_age", "event_effects", ["at"])
    op.create_table(
        "retired_watches",
        *_keys("tenant", "job"),
        sa.Column("version", sa.Integer(), primary_key=True),
        sa.Column("watches", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("retired_at", "look_at")),
    )
    op.create_index("retired_watches_by_look", "retired_watches", ["look_at"])
    if op.get_bind().dialect.name == "postgresql":
        eagerly = "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000"
        op.execute(f"ALTER TABLE event_key_locks SET ({eagerly})")


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, Key, primary_key=True) for name in names]


def _partial_index(name: str, table: str, column: str, where: str) -> None:
    op.create_index(name, table, [column], postgresql_where=sa.text(where), sqlite_where=sa.text(where))
