"""`IN`, for a subquery that must run first."""

from typing import Any

from sqlalchemy import ColumnElement, Select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class Among(FunctionElement[bool]):
    """Given a plain IN, PostgreSQL may search the subquery anew for each row. An array it builds once."""

    inherit_cache = True

    def __init__(self, value: ColumnElement[Any], values: Select[Any]) -> None:
        super().__init__(value, values.scalar_subquery())


@compiles(Among)
def _compile(among: Among, compiler: SQLCompiler, **how: Any) -> str:
    value, values = (compiler.process(part, **how) for part in among.clauses)
    return f"{value} = ANY (ARRAY{values})" if compiler.dialect.name == "postgresql" else f"{value} IN {values}"
