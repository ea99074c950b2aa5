"""The client commands run against a real `hookline dev`."""

import io
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import httpx2
import pytest

from hookline_cli.main import main
from tests.integration.cli.commands import OPERATOR_KEY, Outcome
from tests.support.client import Api


@pytest.fixture(scope="module")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def server_url(server_folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HOOKLINE_")}
    command = [Path(sys.executable).with_name("hookline"), "dev", "--port=0"]
    with subprocess.Popen(
        command,
        cwd=server_folder,
        env=environment | {"HOOKLINE_OPERATOR_KEY": OPERATOR_KEY},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            yield next(line.partition("=")[2].strip() for line in server.stdout if "HOOKLINE_URL=" in line)
        finally:
            server.terminate()


@pytest.fixture
def hookline(server_url, tmp_path, monkeypatch, capsys):
    """Runs a command as a new tenant, in an empty folder."""
    operator = {"Authorization": f"Bearer {OPERATOR_KEY}"}
    tenant = httpx2.post(f"{server_url}/api/v1/tenants", json={"name": uuid.uuid4().hex}, headers=operator, timeout=30)
    monkeypatch.setenv("HOOKLINE_URL", server_url)
    monkeypatch.setenv("HOOKLINE_API_KEY", tenant.json()["api_key"])
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hookline", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def closed_url():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}"


@pytest.fixture
def api(hookline, server_url):
    with Api(server_url, os.environ["HOOKLINE_API_KEY"]) as client:
        yield client


@pytest.fixture
def answer(monkeypatch):
    """Types at a terminal."""

    def type_in(text):
        monkeypatch.setattr(sys, "stdin", io.StringIO(text))
        monkeypatch.setattr(sys.stdin, "isatty", lambda: True)

    return type_in
