"""The command on a web job's page, run by a real shell."""

import base64
import os
import subprocess

import pytest

from local_cluster import programs
from tests.support.actions import on_web, respond
from tests.support.waiting import TIMEOUT_S

SECRET = "whsec_" + base64.b64encode(b"\x00 a secret, with $(a) 'quote' \xff").decode()
AWKWARD = "it's$(>made)`>made`;!\"é"
AUTHS = [
    "none",
    "api_key",
    *({"type": sender, "secret": "signing"} for sender in ("github", "stripe", "slack", "standard_webhooks")),
    {"type": "hmac", "secret": "signing", "header": "X-Proof", "prefix": "'\"$(touch made) ", "encoding": "base64"},
]


@pytest.fixture
def shell(tenant, tmp_path):
    folders = [str(programs.program(name, name).parent) for name in ("curl", "openssl")]
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    variables = {"PATH": path, "SECRET": SECRET, "HOOKLINE_API_KEY": tenant.key}

    def run(command):
        options = {"cwd": tmp_path, "env": variables, "timeout": TIMEOUT_S, "capture_output": True, "text": True}
        return subprocess.run(["sh", "-c", command], check=True, **options).stdout

    yield run
    assert list(tmp_path.iterdir()) == []


def test_the_copied_command_passes_each_kind_of_auth_and_holds_no_secret(sign_in, tenant, shell):
    tenant.set("signing", SECRET, secret=True)
    person = sign_in(tenant.key)
    person.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for auth, method in [*((auth, "POST") for auth in AUTHS), (AUTHS[2], "GET")]:
        trigger = on_web(f"{AWKWARD}/{{order}}", auth, methods=[method])
        tenant.save(
            "main", respond(body="got {{ event.getRequest().params.order }}"), trigger=trigger, synchronous=True
        )
        person.visit("/jobs/main")
        person.click("Copy")
        person.sees("Copied")
        assert shell(person.page.evaluate("navigator.clipboard.readText()")) == "got ORDER", auth
        assert SECRET not in person.page.content() and tenant.key not in person.page.content()
