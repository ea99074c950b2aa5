"""The example package, installed as a user would install it."""

import subprocess
import sys
from contextlib import contextmanager

from tests.support.actions import render
from tests.support.checkout import CHECKOUT
from tests.support.client import Operator, Tenant, expect, statuses
from tests.support.dev_server import DevServer
from tests.support.recorder import Recorder
from tests.support.waiting import eventually

EXAMPLE = CHECKOUT / "extensions" / "hookline-chat"
DESCRIBE = {"name": "describe", "type": "describe_change", "ignore": ["seen"]}
ON_UPDATE = {"type": "record", "entity": "order", "events": ["updated"]}


@contextmanager
def running(folder, **environment):
    with DevServer(folder, {"HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32", **environment}) as server:
        yield server


def batch_after_update(tenant, **data):
    known = {batch["id"] for batch in tenant.items("/batches")}
    expect(tenant.patch("/records/order/o", json={"data": data}), 200)
    [batch] = eventually(lambda: {batch["id"] for batch in tenant.items("/batches")} - known)
    return tenant.ended(batch)


def refusals(tenant, *actions):
    answer = expect(tenant.put("/hooks/j", json={"trigger": {"type": "job"}, "actions": actions}), 422)
    return [f"{error['path']}: {error['message']}" for error in answer["errors"]]


def test_an_extension_runs_and_a_process_without_it_fails_the_action_by_name(tmp_path):
    target = tmp_path / "packages"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, EXAMPLE], check=True)

    with Recorder() as chat:
        post = {"name": "post", "type": "post_to_chat", "url": chat.url(), "text": "{{ runData.get('describe').text }}"}
        with (
            running(tmp_path, PYTHONPATH=str(target)) as server,
            Operator(server.url, server.operator_key) as operator,
            operator.new_tenant() as tenant,
        ):
            expect(tenant.put("/entities/order", json={}), 201)
            expect(tenant.post("/records/order", json={"id": "o", "data": {"state": "new"}}), 201)
            assert tenant.save("tell", render("first"), DESCRIBE, post, trigger=ON_UPDATE)["warnings"] == []
            assert batch_after_update(tenant, state="paid", seen=True)["status"] == "success"
            assert [request.json() for request in chat.requests] == [{"text": 'state is now "paid"'}]
            assert refusals(tenant, DESCRIBE) == [
                "actions.0.type: describe_change runs only under a trigger of type record, not job"
            ]
            assert refusals(tenant, post | {"timeout": 0})[0].startswith("actions.0.timeout")

        with running(tmp_path) as server, Tenant(server.url, tenant.key, tenant.name) as tenant:
            failed = batch_after_update(tenant, state="sent")
            assert statuses(failed)["first"] == "success" and failed["error"]["action"] == "describe"
            assert "lacks the action type 'describe_change'" in failed["error"]["message"]
            assert tenant.read("/hooks/tell")["actions"][1] == DESCRIBE
            assert refusals(tenant, post)[0].startswith("actions.0.type: unknown action type 'post_to_chat'")

        with running(tmp_path, PYTHONPATH=str(target)) as server, Tenant(server.url, tenant.key, tenant.name) as tenant:
            assert tenant.retry(failed["id"])["status"] == "success"
            assert chat.requests[-1].json() == {"text": 'state is now "sent"'}
