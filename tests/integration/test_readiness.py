"""What `/readyz` says while the file store's reads fail."""

import httpx2
import pytest

from hookline.adapters.blobs import in_turn
from hookline.adapters.blobs.backend import FileStoreError
from hookline.adapters.blobs.folder import Folder
from hookline_cli.hosting import hosting, listen
from hookline_cli.roles import Role
from tests.integration.core.parts import TENANT
from tests.support.buses import until


def refuse(*_):
    raise OSError(5, "Input/output error")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("role", "status"), [(Role.EXECUTOR, 503), (Role.GATEWAY, 200)])
async def test_a_failed_read_shows_until_none_has_failed_for_a_while(runtime, monkeypatch, role, status):
    async def is_ready():
        reply = await client.get(f"http://127.0.0.1:{listener.getsockname()[1]}/readyz")
        return reply.status_code, [check for check, passed in reply.json().items() if not passed]

    async def has_recovered():
        return await is_ready() == (200, [])

    await runtime.files.put(key := f"{TENANT}/events/0a", b"{}")
    monkeypatch.setattr(in_turn, "FAILING_FOR_S", 3_600)
    with listen("127.0.0.1", 0) as listener:
        async with hosting(runtime, [role], listener), httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            await until(has_recovered)
            monkeypatch.setattr(Folder, "_open", refuse)
            with pytest.raises(FileStoreError, match="Input/output error"):
                await runtime.files.get(key)
            assert await is_ready() == (status, ["files"])
            monkeypatch.setattr(in_turn, "FAILING_FOR_S", 0)
            assert await has_recovered()
