"""The Kafka topics that tenants may emit to, and the events that have yet to reach them."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import Key, key_column, metadata

outlets = Table(
    "outlets",
    metadata,
    key_column("id"),
    Column("tenant", Key, nullable=False),
    Column("topic", Key, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("due_at", BigInteger, nullable=False),  # until then a dispatcher is sending, or it rests after a failure
    Column("failing_since", BigInteger),
    Column("error", Text),
    Index("outlets_by_topic", "tenant", "topic"),
)

# The database numbers the rows, so their order does not depend on the clocks of the processes that wrote them.
outlet_events = Table(
    "outlet_events",
    metadata,
    Column("place", BigInteger().with_variant(Integer(), "sqlite"), primary_key=True),
    Column("tenant", Key, nullable=False),
    Column("outlet", Key, nullable=False),
    Column("size", Integer, nullable=False),
    Column("body", Text, nullable=False),
    Index("outlet_events_in_order", "outlet", "place"),
)
