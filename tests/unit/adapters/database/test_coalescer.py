import asyncio

import pytest

from hookline.adapters.database.coalescer import MOST_KEYS, Coalescer
from hookline.adapters.database.database import SlowStatementError
from hookline.model.errors import UnavailableError
from hookline.sharing.serving import served_tenant


class Table:
    """Every key is its own value, and the key "bad" raises the error. Notes each query, and whom it served."""

    def __init__(self, error=None):
        self.queries = []
        self._error = error
        self._rows = Coalescer(self._fetch)

    def ask(self, tenant, keys):
        served_tenant.set(tenant)
        return asyncio.gather(*map(self._rows.get, keys), return_exceptions=True)

    async def _fetch(self, keys):
        self.queries.append((served_tenant.get(), keys))
        await asyncio.sleep(0)
        if "bad" in keys:
            raise self._error
        return {key: key for key in keys}


async def test_a_key_does_not_wait_behind_another_tenant_s_thousands():
    table = Table()
    many, one = table.ask("a", range(10 * MOST_KEYS)), table.ask("b", ["quiet"])
    assert (await one, await many) == (["quiet"], list(range(10 * MOST_KEYS)))
    assert "quiet" in table.queries[0][1]


@pytest.mark.parametrize("error", [ValueError(), SlowStatementError()])
async def test_a_bad_key_is_searched_for_on_its_tenant_s_own_account(error):
    table = Table(error)
    troubled, quiet = table.ask("a", [*range(50), "bad"]), table.ask("b", ["quiet"])
    assert (await quiet, await troubled) == (["quiet"], [*range(50), error])
    assert sum(served != "a" for served, _ in table.queries) <= 3
    assert await table.ask("a", [1]) == [1]


async def test_an_outage_fails_every_key_at_once():
    table = Table(error := UnavailableError())
    assert await asyncio.gather(table.ask("a", [1, "bad"]), table.ask("b", [2])) == [[error] * 2, [error]]
    assert len(table.queries) == 1
