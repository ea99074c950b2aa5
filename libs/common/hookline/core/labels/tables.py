"""The indexes of labels. They hold digests, which have one size whatever the text."""

from sqlalchemy import BigInteger, Column, Index, Table

from hookline.adapters.database.columns import Key, key_column, metadata

# A row for each label of a batch. `label` is made from its name and value, and `term` from the value alone.
batch_labels = Table(
    "batch_labels",
    metadata,
    key_column("tenant"),
    key_column("batch"),
    key_column("label"),
    Column("term", Key, nullable=False),
    Index("batch_labels_by_label", "label", "tenant", "batch"),
    Index("batch_labels_by_term", "term", "tenant", "batch"),
)

# A row for each value that finds an event, but for the one in `events.about`.
event_terms = Table(
    "event_terms",
    metadata,
    key_column("tenant"),
    key_column("term"),
    Column("at", BigInteger, primary_key=True),
    key_column("event"),
    Index("event_terms_by_age", "at"),
)
