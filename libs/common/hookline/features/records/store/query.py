"""A query on an entity's records, and a page of its results."""

from collections.abc import Sequence
from typing import NamedTuple

from hookline.language.criteria import Criteria
from hookline.model.records import Record


class Query(NamedTuple):
    criteria: Criteria | None = None  # with its templates already rendered
    order: Sequence[str] = ()  # each `field` or `-field`; ties come oldest first
    limit: int | None = 50
    offset: int = 0  # from the very first record, so it is ignored with a cursor
    cursor: str | None = None
    published_only: bool = False


class Found(NamedTuple):
    records: list[Record]
    next: str | None
