"""Plays an example's script against a running Hookline, shows what happens, and says what was not as meant."""

import hmac
import time
import uuid
from collections.abc import Iterator

import httpx

from hookline.model.values import JsonObject, dump_json
from hookline_cli.client import Client
from hookline_cli.definitions.applying import apply_all
from hookline_cli.definitions.checking import load
from hookline_cli.demo.script import Example, Step, differences, fits
from hookline_cli.demo.stand_in import StandIn
from hookline_cli.display.batches import show_batch, show_unmatched
from hookline_cli.display.terminal import Styled, dim, say
from hookline_cli.following import BUSY, POLL_S, Deadline, dispatched_event, with_elements

STEP_TIMEOUT_S = 30


class Driver:
    def __init__(self, client: Client, tenant: str, stand_in: StandIn) -> None:
        self._client = client
        self._tenant = tenant
        self._stand_in = stand_in
        self._last_batch = ""
        self._seen: list[JsonObject] = []

    def faults_of(self, example: Example) -> list[str]:
        """Stops at the first step that has any."""
        environment = example.script.environment | {"OUTSIDE_URL": self._stand_in.url}
        if findings := apply_all(self._client, load([example.folder], environment)).findings:
            return [f"{finding.where}: {finding.message}" for finding in findings]
        self._stand_in.follow(example.script)
        for step in example.script.steps:
            if faults := list(self._play(step)):
                return faults
        return []

    def _play(self, step: Step) -> Iterator[str]:
        say()
        say(Styled(f"→ {step.say}", "cyan"))
        self._stand_in.calls.clear()
        deadline, response = Deadline(STEP_TIMEOUT_S), self._send(step)
        say(dim(f"  {response.request.method} {response.url.path} answered {response.status_code}"))
        reply = response.json() if "json" in response.headers.get("content-type", "") else response.text
        if response.status_code != step.status or not (step.reply is None or fits(step.reply, reply)):
            yield f"expected {step.status} {step.reply or ''}, but got {response.status_code} {reply}"
            return
        not_run = []
        for event_id in _event_ids(response, reply if isinstance(reply, dict) else {}):
            event = dispatched_event(self._client, event_id, deadline)
            show_unmatched(event)
            not_run += [job["job"] for job in event["jobs"] if not job["matched"]]
        batches = self._changed_batches(len(step.batches), deadline)
        for batch in batches:
            show_batch(with_elements(self._client, batch, failed_only=False))
            self._last_batch = batch["id"]
        yield from differences("job that did not run", step.not_run, not_run)
        yield from differences("batch", step.batches, batches)
        yield from differences("call", step.calls, self._stand_in.calls)

    def _send(self, step: Step) -> httpx.Response:
        method, path = step.request.format(tenant=self._tenant, batch=self._last_batch).split()
        body = step.data
        if step.event:
            body = {"specversion": "1.0", "id": str(uuid.uuid4()), "source": "demo", "type": step.event, "data": body}
        content = b"" if body is None else dump_json(body).encode()
        headers = {"Content-Type": "application/json"} | step.headers
        if step.github_secret:
            signature = hmac.new(step.github_secret.encode(), content, "sha256").hexdigest()
            headers["X-Hub-Signature-256"] = f"sha256={signature}"
        return self._client.http.request(method, path, content=content, headers=headers)

    def _changed_batches(self, expected: int, deadline: Deadline) -> list[JsonObject]:
        """Those made or changed since the last step, oldest first, once all are at rest."""
        while True:
            listed = list(self._client.items("/batches"))
            changed = [batch for batch in reversed(listed) if batch not in self._seen]
            at_rest = not any(batch["status"] in BUSY for batch in changed)
            if (at_rest and len(changed) >= expected) or not deadline.left_s:
                self._seen = listed
                return [self._client.get(f"/batches/{batch['id']}") for batch in changed]
            time.sleep(POLL_S)


def _event_ids(response: httpx.Response, reply: JsonObject) -> list[str]:
    if response.status_code == 202 and "event_id" in reply:
        return [reply["event_id"]]
    return [*reply.get("event_ids", ()), *response.headers.get_list("Hookline-Event")]
