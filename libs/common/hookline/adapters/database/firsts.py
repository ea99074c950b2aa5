"""One statement that reads the first few rows of many sequences, each to a length of its own."""

from typing import Any

from sqlalchemy import BigInteger, Column, ColumnElement, FromClause, Integer, Select, and_, literal_column, select

from hookline.adapters.database.bulk import Bulk, Given


def firsts_of_each(sequence: Column[str], position: Column[int], **fixed: ColumnElement[bool]) -> Bulk:
    """A given row is a tenant, a `sequence`, the `position` to start after, the last one to look at, and a count.

    It returns whole rows, in no order, whose columns have the `fixed` values. SQLite has no LATERAL and no LIMIT that
    differs by row, so the query steps from each row to the next along the index.
    """
    table = sequence.table

    def in_sequence(rows: FromClause, of: FromClause) -> ColumnElement[bool]:
        own = (rows.c[name] == of.c[name] for name in ("tenant", sequence.name))
        return and_(*own, *(rows.c[name] == value for name, value in fixed.items()))

    def build(given: Given) -> Select[Any]:
        counted: tuple[ColumnElement[int], ...] = given.c.most.label("wanted"), literal_column("0").label("taken")
        walk = select(*given.c[:-1], *counted).cte("walk", recursive=True)
        ahead = table.alias("ahead")
        at = ahead.c[position.name]
        step = select(at).where(in_sequence(ahead, walk), at > walk.c.at, at <= walk.c.last)
        following = step.order_by(at).limit(literal_column("1")).correlate(walk).scalar_subquery().cast(BigInteger)
        onward = select(*walk.c[:2], following, walk.c.last, walk.c.wanted, walk.c.taken + literal_column("1"))
        walk = walk.union_all(onward.where(walk.c.taken < walk.c.wanted, walk.c.at.is_not(None)))
        # Not a join, which a planner with stale statistics starts from the table's side, reading all of it.
        found = in_sequence(table, walk) & (position == walk.c.at)
        known = {"tenant": walk.c.tenant, sequence.name: walk.c[sequence.name], position.name: walk.c.at, **fixed}
        cells = (known.get(c.name, select(c).where(found).correlate(walk).scalar_subquery()) for c in table.c)
        return select(*cells).where(walk.c.taken > literal_column("0"), walk.c.at.is_not(None))

    bounds = Column("at", BigInteger), Column("last", BigInteger), Column("most", Integer)
    return Bulk([table.c.tenant, sequence, *bounds], build, across_tenants=True)  # `in_sequence` ties it to the tenant
