"""Conditions that make PostgreSQL look rows up by their keys, whatever its statistics say.

A queue that was vacuumed while it was empty keeps its pages, and so seems to stay empty as it fills. Given a plain join
or IN, the planner then reads all of it, and searches the keys anew for each row.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    BinaryExpression,
    Boolean,
    Column,
    ColumnElement,
    Delete,
    FromClause,
    Select,
    and_,
    any_,
    select,
    tuple_,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import operators
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class Among(FunctionElement[bool]):
    """`IN`, for a subquery that runs first, and once."""

    inherit_cache = True

    def __init__(self, value: ColumnElement[Any], values: Select[Any]) -> None:
        super().__init__(value, values.scalar_subquery())


@compiles(Among)
def _compile_among(among: Among, compiler: SQLCompiler, **how: Any) -> str:
    value, values = (compiler.process(part, **how) for part in among.clauses)
    return f"{value} = ANY (ARRAY{values})" if compiler.dialect.name == "postgresql" else f"{value} IN {values}"


class _LookUp(BinaryExpression[bool]):
    """An equality that can only be used to search the index on its left side."""

    inherit_cache = True


@compiles(_LookUp, "postgresql")
def _compile_look_up(look_up: _LookUp, compiler: SQLCompiler, **how: Any) -> str:
    return compiler.process(look_up.left == any_(postgresql.array([look_up.right])), **how)


def looked_up(columns: Sequence[ColumnElement[Any]], keys: FromClause) -> ColumnElement[bool]:
    """Joins `keys` to the rows that have their values in `columns`, which are named alike and begin the primary key.

    Only the key's first column is a `_LookUp`. The planner may leave a later one to a filter, and then reads all of a
    tenant's rows for each key. Columns outside the key are only compared.
    """
    first = next(column for column in columns if column.primary_key)
    look_up = _LookUp(first, keys.c[first.name], operators.eq, Boolean())
    return and_(look_up, *(column == keys.c[column.name] for column in columns if column is not first))


def delete_by_keys(columns: Sequence[Column[Any]], keys: FromClause, is_postgres: bool) -> Delete:
    """SQLite has no join in a DELETE, and no statistics to mislead it."""
    found = looked_up(columns, keys) if is_postgres else tuple_(*columns).in_(select(keys))
    return columns[0].table.delete().where(found)
