"""Events and subscriptions, each filed under a key: a hash of a type, paths and the values there."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata, partial_index

# A row for each dispatched event and each watch of its type.
event_keys = Table(
    "event_keys",
    metadata,
    key_column("tenant"),
    key_column("key"),
    key_column("place"),  # sorts by the time of acceptance, and then of dispatch
    Column("event", Key, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("spellings", Text, nullable=False),
    Column("woken_to", Key),  # while subscribers are left to wake, the last stream that has been
    Index("event_keys_by_age", "at"),
    partial_index("event_keys_still_waking", "place", where="woken_to IS NOT NULL"),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    key_column("tenant"),
    key_column("key"),
    key_column("stream"),
    Column("rule", Integer, primary_key=True),  # 0 for a wait, and from 1 for those of `cancel_on`
    Column("first_place", Key, nullable=False),
    Column("spellings", Text, nullable=False),
    Column("passed", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    # When its stream is due to look: at the wait's timeout, or when an event woke it. So a lost message can be found.
    Column("look_at", BigInteger),
    partial_index("subscriptions_by_look", "look_at", where="look_at IS NOT NULL"),
)

# A transaction locks a key by inserting its row, and deletes the row before it commits.
event_key_locks = Table("event_key_locks", metadata, key_column("tenant"), key_column("key"))

# The batches that an event woke or cancelled.
event_effects = Table(
    "event_effects",
    metadata,
    key_column("tenant"),
    key_column("event"),
    key_column("effect"),
    key_column("batch"),
    Column("at", BigInteger, nullable=False),  # the event's
    Index("event_effects_by_age", "at"),
)

# What a job's earlier versions watched and its newest does not.
retired_watches = Table(
    "retired_watches",
    metadata,
    key_column("tenant"),
    key_column("job"),
    Column("version", Integer, primary_key=True),  # the last that had them
    Column("watches", Text, nullable=False),
    Column("retired_at", BigInteger, nullable=False),
    Column("look_at", BigInteger, nullable=False),  # when to see if a batch still needs them
    Index("retired_watches_by_look", "look_at"),
)
