"""The links of approvals. They are deleted with their batch."""

from sqlalchemy import Column, Index, Integer, Table, Text

from hookline.adapters.database.columns import key_column, metadata

approval_links = Table(
    "approval_links",
    metadata,
    key_column("tenant"),
    key_column("batch"),
    key_column("digest"),  # of the token, which is not stored
    Column("asked_after", Integer, nullable=False),  # its question is the first after this entry of the batch's log
    Column("address", Text, nullable=False),
    Index("approval_links_by_digest", "digest"),
)
