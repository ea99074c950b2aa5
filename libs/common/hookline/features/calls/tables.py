"""The refresh tokens that providers have handed back."""

from sqlalchemy import BigInteger, Column, Table, Text

from hookline.adapters.database.columns import key_column, metadata

refresh_tokens = Table(
    "refresh_tokens",
    metadata,
    key_column("tenant"),
    key_column("seed"),  # the digest of the token that the connection gives, from which this one descends
    Column("version", BigInteger, nullable=False),
    Column("leased_until", BigInteger, nullable=False),
    Column("sealed", Text, nullable=False),
)
