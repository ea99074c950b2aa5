"""Statements that take any number of rows in one round trip, written once for both databases."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from sqlalchemy import (
    ARRAY,
    Boolean,
    Column,
    Delete,
    Dialect,
    FromClause,
    Integer,
    LargeBinary,
    Table,
    Text,
    and_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql import ClauseElement, ColumnElement
from sqlalchemy.sql.compiler import SQLCompiler

from hookline.adapters.database.compression import Compressed, compress
from hookline.adapters.database.lookups import delete_by_keys, looked_up
from hookline.adapters.database.scoping import check_matches_tenant
from hookline.model.values import dump_json

Values = tuple[Any, ...]


class Given:
    """The rows given to a statement, as a table."""

    def __init__(self, columns: Sequence[Column[Any]], dialect: Dialect) -> None:
        self.is_postgres = dialect.name == "postgresql"
        self.rows = _unnested(columns) if self.is_postgres else _from_json(columns)
        self.c = self.rows.c

    def matches(self, table: FromClause, *names: str) -> ColumnElement[bool]:
        return and_(*(table.c[name] == self.c[name] for name in names))

    def finds(self, table: FromClause, *names: str) -> ColumnElement[bool]:
        """As `matches`, for a join with a table that is often emptied."""
        return looked_up([table.c[name] for name in names], self.rows)

    def delete_by(self, *columns: Column[Any]) -> Delete:
        return delete_by_keys(columns, self.rows, self.is_postgres)

    def insert_into(
        self, table: Table, only_if: ColumnElement[bool] | None = None
    ) -> postgresql.Insert | sqlite.Insert:
        insert = postgresql.insert(table) if self.is_postgres else sqlite.insert(table)
        # Without a WHERE, SQLite reads a following ON CONFLICT as part of a join.
        return insert.from_select(self.c.keys(), select(self.rows).where(true() if only_if is None else only_if))


def _unnested(columns: Sequence[Column[Any]]) -> FromClause:
    # The subquery hides the arrays' length. If PostgreSQL saw it, it would plan every small group anew, which costs as
    # much as running it.
    hidden = [select(_array(f"given_{n}", column)).scalar_subquery() for n, column in enumerate(columns)]
    return func.unnest(*hidden).table_valued(*(column.name for column in columns)).render_derived("given")


def _array(name: str, column: Column[Any]) -> ColumnElement[Any]:
    kind = ARRAY(LargeBinary if column.type is Compressed else type(column.type))
    return cast(bindparam(name, None, type_=Text), kind) if _is_spelt(column) else bindparam(name, None, type_=kind)


def _is_spelt(column: Column[Any]) -> bool:
    """Whether its array is sent as text. asyncpg checks the type of each member of a list, which is slow."""
    return isinstance(column.type, Integer | Boolean)


def _packer(column: Column[Any]) -> Callable[[Values], object]:
    if _is_spelt(column):
        return _spelt
    if column.type is Compressed:
        return lambda cells: list(map(compress, cells))
    return lambda cells: () if cells[0] is None and cells.count(None) == len(cells) else cells  # `unnest` fills it up


def _spelt(cells: Values) -> str:
    """PostgreSQL reads 1 and 0 as booleans, but not 1.0 as an integer."""
    numbers = msgspec.json.encode([cell if cell is None else int(cell) for cell in cells])
    return f"{{{numbers[1:-1].decode()}}}"


def _from_json(columns: Sequence[Column[Any]]) -> FromClause:
    row = func.json_each(bindparam("given_0", None)).table_valued("value")
    cells = (func.json_extract(row.c.value, literal_column(f"'$[{n}]'")).label(c.name) for n, c in enumerate(columns))
    return select(*cells).subquery("given")


class Bulk:
    """A statement for many rows, compiled once for each database. Each row has a value for each of `columns`.

    It is refused unless it matches each tenant's table with the given `tenant`, or is marked `across_tenants`.
    """

    def __init__(
        self, columns: Sequence[Column[Any]], build: Callable[[Given], ClauseElement], *, across_tenants: bool = False
    ) -> None:
        self._columns = list(columns)
        self._places = {f"given_{place}": place for place in range(len(columns))}
        self._packers = list(map(_packer, columns))
        self._build = build
        self._across_tenants = across_tenants
        self._compiled: dict[str, tuple[str, list[tuple[int | None, object]]]] = {}

    def bind(self, dialect: Dialect, rows: Sequence[Values]) -> tuple[str, Values]:
        if dialect.name not in self._compiled:
            compiled = self._statement(dialect).compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            constants = compiled.params or {}
            self._compiled[dialect.name] = (
                str(compiled),
                [(self._places.get(name), constants[name]) for name in compiled.positiontup or ()],
            )
        sql, parameters = self._compiled[dialect.name]
        given = self._by_column(rows) if dialect.name == "postgresql" else [dump_json(rows)]
        return sql, tuple([value if place is None else given[place] for place, value in parameters])

    def _by_column(self, rows: Sequence[Values]) -> list[Any]:
        return [pack(cells) for pack, cells in zip(self._packers, zip(*rows, strict=True), strict=True)]

    def _statement(self, dialect: Dialect) -> ClauseElement:
        statement = self._build(given := Given(self._columns, dialect))
        if not self._across_tenants:
            check_matches_tenant(statement, given.c.get("tenant"))
        return statement


Writing = tuple[Bulk, Sequence[Values]]  # a statement and its rows


def insert_all(table: Table) -> Bulk:
    return Bulk(list(table.c), lambda given: given.insert_into(table))


def delete_all(table: Table, by: Sequence[Column[Any]] = ()) -> Bulk:
    """Each given row is a primary key, unless other columns are named."""
    key = list(by or table.primary_key)
    return Bulk(key, lambda given: given.delete_by(*key))


def upsert_all(table: Table, only_if: Callable[[Any], ColumnElement[bool]] | None = None) -> Bulk:
    """Returns the keys of the rows written. `only_if` takes the new row, and says whether it replaces the old."""

    def build(given: Given) -> ClauseElement:
        insert = given.insert_into(table)
        return insert.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={column.name: insert.excluded[column.name] for column in table.c if not column.primary_key},
            where=only_if(insert.excluded) if only_if else None,
        ).returning(*table.primary_key)

    return Bulk(list(table.c), build)
