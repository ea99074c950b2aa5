"""The schema. JSON is kept as ASCII text, since `jsonb` reorders keys and refuses NUL and lone surrogates."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, MetaData, Table, Text, text

metadata = MetaData()

# Compared byte by byte, so that both databases order it alike and a prefix is a range.
Key = Text().with_variant(Text(collation="C"), "postgresql")


def _key(name: str) -> Column[str]:
    return Column(name, Key, primary_key=True)


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


tenants = Table(
    "tenants",
    metadata,
    _key("name"),
    Column("created_at", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # moves with every change to the tenant or its definitions
    Column("body", Text, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    _key("tenant"),
    _key("id"),
    Column("digest", Key, nullable=False),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Index("api_keys_by_digest", "digest", unique=True),
)

definitions = Table(
    "definitions",
    metadata,
    _key("tenant"),
    _key("kind"),
    _key("name"),
    Column("revision", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    Column("saved_at", BigInteger, nullable=False),
    Column("body", Text),  # null once deleted, so that caches learn of it
    Index("definitions_by_revision", "tenant", "revision"),
)

job_versions = Table(
    "job_versions",
    metadata,
    _key("tenant"),
    _key("name"),
    Column("version", Integer, primary_key=True),
    Column("saved_at", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)

# The inbox: an event is dispatched in the transaction that inserts its row.
events = Table(
    "events",
    metadata,
    _key("tenant"),
    _key("id"),
    Column("at", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)

replies = Table(
    "replies",
    metadata,
    _key("tenant"),
    _key("key"),
    Column("at", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)

entries = Table(
    "entries",
    metadata,
    _key("tenant"),
    _key("stream"),
    Column("seq", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

# `batches` and `elements` are projections of `entries`. Their `seq` is the stream's head, which guards each append.
batches = Table(
    "batches",
    metadata,
    _key("tenant"),
    _key("id"),
    Column("seq", Integer, nullable=False),
    Column("status", Key, nullable=False),
    Column("job_version", Integer, nullable=False),
    Column("finished_at", BigInteger),
    Column("error", Text),
    Column("warnings", Text),
    Column("job", Key, nullable=False),
    Column("trigger", Key, nullable=False),
    Column("event_id", Key),
    Column("parent", Key),
    Column("depth", Integer, nullable=False),
    Column("trace_id", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Index("batches_by_job", "tenant", "job", "id"),
    Index("batches_by_status", "tenant", "status", "id"),
    _partial_index("batches_by_event", "event_id", where="event_id IS NOT NULL"),
    _partial_index("batches_by_parent", "tenant", "parent", "id", where="parent IS NOT NULL"),
)

elements = Table(
    "elements",
    metadata,
    _key("tenant"),
    _key("loop"),
    Column("position", Integer, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("status", Key, nullable=False),
    Column("unfinished", Boolean, nullable=False),
)

loops = Table(
    "loops",
    metadata,
    _key("tenant"),
    _key("id"),
    Column("batch", Key, nullable=False),
    Column("action", Key, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("job_version", "owner_seq", "total", "width")),
    Column("deadline", BigInteger, nullable=False),
    *(Column(name, Boolean, nullable=False) for name in ("stop_on_error", "inline", "awaited")),
    Column("round", Integer, nullable=False),
    Column("cursor", Integer, nullable=False),
    Column("redo_from", Integer),
    *(Column(name, Integer, nullable=False) for name in ("running", "success", "error", "skipped")),
    Column("halt", Text),
    Index("loops_by_action", "tenant", "batch", "action", "id"),
)

loop_chunks = Table(
    "loop_chunks",
    metadata,
    _key("tenant"),
    _key("loop"),
    Column("start", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    _key("id"),
    Column("due_at", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("key", Key),
    Column("body", Text, nullable=False),
    Index("outbox_by_due_time", "due_at"),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    _key("process"),
    Column("alive_until", BigInteger, nullable=False),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    _key("id"),
    Column("at", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("body", Text, nullable=False),
)
