"""Services in this process, with a client for each of two tenants."""

import contextlib

import httpx2

from hookline_cli.hosting import hosting, listen

BUSY, QUIET = "busy", "quiet"


@contextlib.asynccontextmanager
async def serving(runtime, *roles):
    """Yields a client for each tenant."""
    with listen("127.0.0.1", 0) as listener:
        options = {"base_url": f"http://127.0.0.1:{listener.getsockname()[1]}", "timeout": 60, "trust_env": False}
        async with (
            hosting(runtime, roles, listener),
            httpx2.AsyncClient(headers={"Authorization": f"Bearer key-of-{BUSY}"}, **options) as busy,
            httpx2.AsyncClient(headers={"Authorization": f"Bearer key-of-{QUIET}"}, **options) as quiet,
        ):
            yield {BUSY: busy, QUIET: quiet}
