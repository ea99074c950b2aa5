"""The record store. SQL only narrows a query down; Python decides, so the answer is the same on any database."""

from hookline.features.records.store.query import Found, Query
from hookline.features.records.store.records import Records
from hookline.features.records.store.writing import WriteRecord

__all__ = ["Found", "Query", "Records", "WriteRecord"]
