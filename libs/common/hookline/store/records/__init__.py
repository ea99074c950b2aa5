"""The record store. SQL only narrows a query down; Python decides, so the answer is the same on any database."""

from hookline.store.records.query import Found, Query
from hookline.store.records.store import Records
from hookline.store.records.writing import WriteRecord

__all__ = ["Found", "Query", "Records", "WriteRecord"]
