import asyncio
import contextlib

import pytest

from hookline.adapters.bus.embedded import EmbeddedBus
from hookline.adapters.database.schema import migrate
from hookline.adapters.settings import MailSettings
from tests.integration.core.parts import StillClock, new_runtime
from tests.integration.mailer.post import LOGIN, USER, Post
from tests.support.certificates import write_certificate
from tests.support.smtp import MailServer


@pytest.fixture
def database_url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "postgres":
        return request.getfixturevalue("fresh_postgres_url")
    return f"sqlite:///{tmp_path / 'hookline.db'}"


@pytest.fixture
def clock():
    return StillClock()


@pytest.fixture
async def new_post(database_url, tmp_path, clock):
    await migrate(database_url)
    async with contextlib.AsyncExitStack() as stack:
        bus = await stack.enter_async_context(EmbeddedBus(tmp_path / "bus.db"))

        async def start(url, ca_file=None, **settings):
            runtime = await stack.enter_async_context(new_runtime(database_url, tmp_path, bus, clock).running())
            post = Post(runtime, MailSettings(smtp_url=url, smtp_ca_file=ca_file, **settings))
            closing = asyncio.create_task(post.server.close_idle())
            stack.push_async_callback(asyncio.wait, [closing])
            stack.callback(closing.cancel)
            return post

        yield start


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
async def post(smtp, new_post):
    return await new_post(smtp.url)


@pytest.fixture
def certificate(tmp_path):
    return write_certificate(tmp_path)[1]


@pytest.fixture(params=["starttls", "implicit"])
def guarded(request, certificate):
    """A server with TLS and a login, by password or by the token `good`."""
    with MailServer(tls=request.param, certificate=certificate, login=LOGIN, tokens={"good"}) as server:
        scheme = "smtps" if request.param == "implicit" else "smtp+starttls"
        server.url = f"{scheme}://{USER}@127.0.0.1:{server.port}"
        yield server
