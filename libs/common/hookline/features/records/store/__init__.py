"""The record store. SQL only picks candidates, and Python matches them, so every database gives the same answer."""

from hookline.features.records.store.query import Found, Query
from hookline.features.records.store.records import Records
from hookline.features.records.store.writing import WriteRecord

__all__ = ["Found", "Query", "Records", "WriteRecord"]
