"""Labels and what else is searched for, the Kafka topics that jobs emit to, and the links of approvals."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

LATE_INDEXES = {"events_by_about": "events (about, tenant, at) WHERE about IS NOT NULL"}


def upgrade() -> None:
    _labels()
    _outlets()
    op.create_table(
        "approval_links",
        *_keys("tenant", "batch", "digest"),
        sa.Column("asked_after", sa.Integer(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
    )
    op.create_index("approval_links_by_digest", "approval_links", ["digest"])


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, Key, primary_key=True) for name in names]


def _labels() -> None:
    op.add_column("events", sa.Column("about", Key))
    op.create_table(
        "event_terms",
        *_keys("tenant", "term"),
        sa.Column("at", sa.BigInteger(), primary_key=True),
        *_keys("event"),
    )
    op.create_index("event_terms_by_age", "event_terms", ["at"])
    op.add_column("batches", sa.Column("labels", sa.Text()))
    op.create_table("batch_labels", *_keys("tenant", "batch", "label"), sa.Column("term", Key, nullable=False))
    op.create_index("batch_labels_by_label", "batch_labels", ["label", "tenant", "batch"])
    op.create_index("batch_labels_by_term", "batch_labels", ["term", "tenant", "batch"])


def _outlets() -> None:
    op.create_table(
        "outlets",
        *_keys("id"),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("topic", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("failing_since", sa.BigInteger()),
        sa.Column("error", sa.Text()),
    )
    op.create_index("outlets_by_topic", "outlets", ["tenant", "topic"])
    op.create_table(
        "outlet_events",
        sa.Column("place", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("outlet", Key, nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("outlet_events_in_order", "outlet_events", ["outlet", "place"])
    if op.get_bind().dialect.name == "postgresql":
        for table in ("outlets", "outlet_events"):
            op.execute(
                f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)"
            )
