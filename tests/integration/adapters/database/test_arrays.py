"""The rows that a `Bulk` is given reach PostgreSQL as they were, however their columns are sent."""

import pytest
from sqlalchemy import BigInteger, Boolean, Column, Integer, Text, select

from hookline.adapters.database.bulk import Bulk

ECHO = Bulk(
    [Column("a", Text), Column("b", BigInteger), Column("c", Boolean), Column("d", Integer), Column("e", Text)],
    lambda given: select(given.rows),
)


@pytest.mark.parametrize(
    "rows",
    [
        [("x", 2**63 - 1, True, -(2**31), 'NULL,"}'), ("", -(2**63), False, 0, "\\")],
        [(None, None, None, None, None)] * 3,
        [(None, None, True, None, None), ("x", 1, None, 2, None)],
    ],
)
async def test_values_and_nulls_come_back(routed, migrated_postgres, connect, rows):
    assert list(map(tuple, await connect(routed(migrated_postgres)).bulk(ECHO, rows))) == rows


async def test_a_whole_number_may_come_as_a_float(migrated_postgres, connect):
    [row] = await connect(migrated_postgres).bulk(ECHO, [("x", 1.8e12, True, 2.0, None)])
    assert tuple(row) == ("x", 1_800_000_000_000, True, 2, None)
