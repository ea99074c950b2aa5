"""Every service in one process, with all state in one folder."""

import contextlib
import fcntl
import os
import secrets
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from hookline.adapters.bus.embedded import EmbeddedBus
from hookline.adapters.clock import Clock
from hookline.adapters.database.schema import migrate
from hookline.adapters.settings import Settings
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.tenants.tenants import digest_of
from hookline.features.installed.action_types import installed_action_types
from hookline.model.errors import HooklineError, StateError
from hookline.model.tenant import Tenant
from hookline.runtime import Runtime
from hookline_cli.environment import read_settings
from hookline_cli.hosting import hosting, listen
from hookline_cli.roles import Role

TENANT = "dev"
LOOPBACK = "127.0.0.0/8,::1/128"


class Embedded(NamedTuple):
    url: str
    tenant: str
    api_key: str
    runtime: Runtime


@contextlib.asynccontextmanager
async def embedded(
    data_dir: Path, port: int, telemetry: Telemetry | None = None, metrics_port: int | None = None
) -> AsyncIterator[Embedded]:
    """Port 0 takes a free one."""
    data_dir = data_dir.resolve()
    with _locked(data_dir), listen("127.0.0.1", port) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = _settings(data_dir, url)
        await migrate(settings.database_url.get_secret_value())
        async with (
            EmbeddedBus(data_dir / "bus.db") as bus,
            Runtime(settings, bus, installed_action_types(), Clock(), telemetry=telemetry).running() as runtime,
        ):
            await runtime.heartbeats.forget_others()
            api_key = await _tenant_key(runtime, data_dir)
            async with hosting(runtime, list(Role), listener, metrics_port):
                yield Embedded(url, TENANT, api_key, runtime)


@contextlib.contextmanager
def _locked(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("w")
    except OSError as error:
        raise HooklineError(f"cannot use {data_dir} as the data folder: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HooklineError(f"another Hookline is using {data_dir}") from None
        yield


def _settings(data_dir: Path, url: str) -> Settings:
    return read_settings(
        Settings,
        database_url=URL.create("sqlite", database=str(data_dir / "hookline.db")).render_as_string(),
        files_url=os.environ.get("HOOKLINE_FILES_URL") or (data_dir / "files").as_uri(),
        operator_key=os.environ.get("HOOKLINE_OPERATOR_KEY") or _stored_key(data_dir / "operator.key"),
        secret_key=os.environ.get("HOOKLINE_SECRET_KEY") or _stored_key(data_dir / "secret.key"),
        public_url=os.environ.get("HOOKLINE_PUBLIC_URL", url),
        egress_allow=os.environ.get("HOOKLINE_EGRESS_ALLOW", LOOPBACK),
        smtp_url=os.environ.get("HOOKLINE_SMTP_URL") or (data_dir / "mail").as_uri(),
    )


def _stored_key(path: Path) -> str:
    if not path.exists():
        draft = path.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(f"hk_{secrets.token_urlsafe(32)}\n")
        draft.rename(path)
    return path.read_text().strip()


async def _tenant_key(runtime: Runtime, data_dir: Path) -> str:
    api_key = _stored_key(data_dir / "tenant.key")
    if not await runtime.tenants.find_key(digest_of(api_key)):
        try:
            await runtime.tenants.create(Tenant(name=TENANT), api_key)
        except StateError:
            await runtime.tenants.add_key(TENANT, "admin", "admin", api_key)
    return api_key
