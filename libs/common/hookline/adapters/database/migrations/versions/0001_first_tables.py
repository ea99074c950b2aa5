"""The log, its projections, definitions, loops and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Compressed = sa.Text().with_variant(sa.LargeBinary(), "postgresql")
MOMENT = sa.text("substr(id, 1, 9)")
KIND = sa.text("""(status || ' ' || "trigger")""")
JOB_KIND = sa.text("""(job || ' ' || status || ' ' || "trigger")""")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index("api_keys_by_digest", "api_keys", ["digest"], unique=True)
    op.create_table(
        "batches",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("job_version", sa.Integer(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("warnings", sa.Text(), nullable=True),
        sa.Column("delete_at", sa.BigInteger(), nullable=True),
        sa.Column("job", Key, nullable=False),
        sa.Column("trigger", Key, nullable=False),
        sa.Column("event_id", Key, nullable=True),
        sa.Column("parent", Key, nullable=True),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_index(
        "batches_by_event",
        "batches",
        ["event_id"],
        postgresql_where=sa.text("event_id IS NOT NULL"),
        sqlite_where=sa.text("event_id IS NOT NULL"),
    )
    op.create_index("batches_by_job", "batches", ["job", "tenant", MOMENT])
    op.create_index("batches_by_job_kind", "batches", [JOB_KIND, "tenant", MOMENT])
    op.create_index("batches_by_kind", "batches", [KIND, "tenant", MOMENT])
    op.create_index(
        "batches_by_parent",
        "batches",
        ["tenant", "parent", "id"],
        postgresql_where=sa.text("parent IS NOT NULL"),
        sqlite_where=sa.text("parent IS NOT NULL"),
    )
    op.create_index("batches_by_status", "batches", ["status", "tenant", "id"])
    op.create_table(
        "dead_letters",
        sa.Column("id", Key, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("tenant", Key, nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "definitions",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("saved_at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "kind", "name"),
    )
    op.create_index("definitions_by_revision", "definitions", ["tenant", "revision"])
    op.create_table(
        "elements",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("loop", Key, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("unfinished", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "loop", "position"),
    )
    op.create_table(
        "entries",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("stream", Key, nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("body", Compressed, nullable=False),
        sa.PrimaryKeyConstraint("tenant", "stream", "seq"),
    )
    op.create_table(
        "events",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("body", Compressed, nullable=False),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    op.create_table(
        "heartbeats",
        sa.Column("process", Key, nullable=False),
        sa.Column("alive_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("process"),
    )
    op.create_table(
        "receipts",
        sa.Column("id", Key, nullable=False),
        sa.Column("committed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "job_versions",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("saved_at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name", "version"),
    )
    op.create_table(
        "loop_chunks",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("sealing", Key, nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "sealing", "start"),
    )
    op.create_table(
        "loops",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("batch", Key, nullable=False),
        sa.Column("action", Key, nullable=False),
        sa.Column("job_version", sa.Integer(), nullable=False),
        sa.Column("owner_seq", sa.Integer(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("deadline", sa.BigInteger(), nullable=False),
        sa.Column("stop_on_error", sa.Boolean(), nullable=False),
        sa.Column("inline", sa.Boolean(), nullable=False),
        sa.Column("awaited", sa.Boolean(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("cursor", sa.Integer(), nullable=False),
        sa.Column("redo_from", sa.Integer(), nullable=True),
        sa.Column("running", sa.Integer(), nullable=False),
        sa.Column("success", sa.Integer(), nullable=False),
        sa.Column("error", sa.Integer(), nullable=False),
        sa.Column("skipped", sa.Integer(), nullable=False),
        sa.Column("halt", sa.Text(), nullable=True),
        sa.Column("sealing", Key, nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "id"),
    )
    is_open = sa.text("is_open")
    op.create_index("loops_open", "loops", ["tenant", "id"], postgresql_where=is_open, sqlite_where=is_open)
    op.create_index("loops_by_action", "loops", ["tenant", "batch", "action", "id"])
    op.create_table(
        "outbox",
        sa.Column("id", Key, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", Key, nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("outbox_by_due_time", "outbox", ["due_at"])
    op.create_table(
        "replies",
        sa.Column("tenant", Key, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "key"),
    )
    op.create_table(
        "tenants",
        sa.Column("name", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_index("events_by_age", "events", ["at"])
    op.create_index("events_by_tenant", "events", ["tenant", "at"])
    op.create_index("replies_by_age", "replies", ["at"])
    op.create_index(
        "batches_by_deletion",
        "batches",
        ["delete_at"],
        postgresql_where=sa.text("delete_at IS NOT NULL"),
        sqlite_where=sa.text("delete_at IS NOT NULL"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Their rows are replaced all the time, so they are vacuumed by count, not by share.
        for table in ("outbox", "heartbeats", "receipts", "loops"):
            op.execute(
                f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)"
            )
