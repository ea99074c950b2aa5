"""A real process, and an extension whose action kills it."""

import contextlib

import httpx2
import pytest

from local_cluster.errors import ClusterError
from local_cluster.process import START_TIMEOUT_S
from tests.support.client import Operator, expect
from tests.support.dev_server import DevServer
from tests.support.waiting import eventually

EXTENSION = """
import os
import signal
from pathlib import Path
from typing import Literal

from hookline.extension import ActionContext, ActionType, Done


class Die(ActionType):
    type: Literal["die"]

    async def run(self, context: ActionContext) -> Done:
        await context.start_call({})
        if not Path(__file__).with_name("mended").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return Done.of()
"""


@pytest.fixture
def packages(tmp_path):
    (about := tmp_path / "packages" / "deadly-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: deadly\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[hookline.actions]\ndie = deadly:Die\n")
    (about.parent / "deadly.py").write_text(EXTENSION)
    return about.parent


def has_died(server):
    try:
        server.check_alive()
    except ClusterError:
        return True
    return False


def test_it_is_set_aside_and_a_call_that_was_open_at_every_death_is_not(tmp_path, packages, remote):
    with (
        DevServer(tmp_path / "dev", {"PYTHONPATH": str(packages)}) as server,
        Operator(server.url, server.operator_key) as operator,
        operator.new_tenant() as guilty,
        operator.new_tenant() as innocent,
    ):
        guilty.save("deadly", {"name": "die", "type": "die"}, {"name": "end", "type": "stop"})
        innocent.save("slow", {"name": "call", "type": "http_request", "url": remote.url("/slow"), "retries": 10})
        with remote.holding("/slow"):
            slow = innocent.start("slow")
            remote.wait_for("/slow")
            with contextlib.suppress(httpx2.TransportError):  # the death may come before the reply
                guilty.start("deadly")
            for _ in range(5):  # one to begin counting, two among others, and two alone
                eventually(lambda: has_died(server), START_TIMEOUT_S)
                server.kill()
                server.launch()
            server.wait_until_ready()
            [letter] = eventually(lambda: operator.items("/dead-letters"))
        assert innocent.ended(slow)["status"] == "success"
        assert letter["tenant"] == guilty.name
        [deadly] = guilty.items("/batches")
        assert "4 processes died while they ran it" in guilty.read(f"/batches/{deadly['id']}")["reason"]

        (packages / "mended").touch()
        expect(operator.post(f"/dead-letters/{letter['id']}/redrive"), 202)
        assert guilty.ended(deadly["id"])["status"] == "success"
