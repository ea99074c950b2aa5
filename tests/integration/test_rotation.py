"""HOOKLINE_SECRET_KEY is replaced between restarts of one `hookline dev`."""

import json
import os
import subprocess

import pytest

from hookline.adapters.settings import Settings
from hookline.adapters.vault import SealError, Vault
from hookline.model.errors import HooklineError
from hookline_cli.environment import read_settings
from local_cluster.services import HOOKLINE
from tests.support.actions import call, render
from tests.support.client import Operator, Tenant, expect
from tests.support.dev_server import DevServer
from tests.support.recorder import Answer, Recorder

OLD, NEW = "the-secret-key-of-last-year", "the-secret-key-of-this-year"


def serving(folder, current, previous=""):
    return DevServer(folder, {"HOOKLINE_SECRET_KEY": current, "HOOKLINE_PREVIOUS_SECRET_KEYS": previous})


def reseal(server):
    environment = os.environ | {"HOOKLINE_URL": server.url, "HOOKLINE_API_KEY": server.operator_key}
    done = subprocess.run([HOOKLINE, "reseal", "--json"], env=environment, capture_output=True, check=False)
    return done.returncode, json.loads(done.stdout)


def approved(tenant, batch):
    expect(tenant.post(f"/batches/{batch}/resume", json={"approved": True}), 202)
    return tenant.ended(batch)


def test_a_key_is_replaced_and_nothing_is_lost(tmp_path):
    with Recorder() as remote:
        with (
            serving(tmp_path, OLD) as server,
            Operator(server.url, server.operator_key) as operator,
            operator.new_tenant() as tenant,
        ):
            tenant.set("token", "hunter22", secret=True)
            tenant.set("plain", "open")
            send = call("send", remote.url("/"), method="POST", body="{{ runData.get('made').content }}")
            remote.on(
                "/token",
                *(Answer(body={"access_token": "a", "refresh_token": f"r{n}", "expires_in": 0}) for n in (1, 2)),
            )
            auth = {"type": "oauth2", "token_url": remote.url("/token"), "client_id": "c", "client_secret": "s"}
            expect(
                tenant.put(
                    "/connections/crm", json={"url": remote.url("/crm"), "auth": auth | {"refresh_token": "r0"}}
                ),
                201,
            )
            assert tenant.run(through := call("through", "", connection="crm"))["status"] == "success"
            made = render("made", "{{ siteData.get('token') | upper }}")
            tenant.save("main", made, {"name": "ask", "type": "approval"}, send)
            first, second = tenant.start("main"), tenant.start("main")
            assert {tenant.read(f"/batches/{each}", wait=20)["status"] for each in (first, second)} == {"waiting"}

        with serving(tmp_path, NEW) as server, Tenant(server.url, tenant.key, tenant.name) as tenant:
            failed = approved(tenant, first)
            assert "HOOKLINE_PREVIOUS_SECRET_KEYS" in failed["error"]["message"]
            assert Vault(OLD).key_id in failed["error"]["message"]
            code, report = reseal(server)
            assert (code, report["resealed"], [each["key"] for each in report["unreadable"]]) == (1, 0, ["token"])

        with serving(tmp_path, NEW, OLD) as server, Tenant(server.url, tenant.key, tenant.name) as tenant:
            assert tenant.retry(first)["status"] == approved(tenant, second)["status"] == "success"
            assert reseal(server) == (0, {"resealed": 1, "unreadable": []})
            with Operator(server.url, server.operator_key) as operator:
                assert expect(operator.post(f"/tenants/{tenant.name}/reseal"), 200)["resealed"] == 0

        with serving(tmp_path, NEW) as server, Tenant(server.url, tenant.key, tenant.name) as tenant:
            assert tenant.run(made, send, through)["status"] == "success"
    assert [request.body for request in remote.received("/")] == [b"HUNTER22"] * 3
    assert [request.body[-2:] for request in remote.received("/token")] == [b"r0", b"r1"]


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_previous_keys_open_and_never_seal(monkeypatch, ending):
    monkeypatch.setenv("HOOKLINE_PREVIOUS_SECRET_KEYS", f"an-even-older-secret-key, {OLD}{ending},")
    vault = Vault(*settings().secret_keys)
    assert vault.open("a", Vault(OLD + ending).seal("a", [1])) == [1]
    assert Vault(NEW).open("a", vault.seal("a", [2])) == [2]


def test_a_short_previous_key_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("HOOKLINE_PREVIOUS_SECRET_KEYS", f"{OLD},hunter22")
    with pytest.raises(HooklineError, match=r"HOOKLINE_PREVIOUS_SECRET_KEYS: .*16") as refused:
        settings()
    assert "hunter22" not in str(refused.value)


@pytest.mark.parametrize("length", [9, 12, 20, -4])
def test_a_damaged_value_is_told_from_a_missing_key(length):
    with pytest.raises(SealError, match="damaged"):
        Vault(NEW).open("a", Vault(NEW).seal("a", "a value")[:length])


def settings():
    return read_settings(Settings, database_url="sqlite://", files_url="unused", operator_key=NEW, secret_key=NEW)
