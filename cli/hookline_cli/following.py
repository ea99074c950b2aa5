"""Reads batches, runs and events from the server, waiting for them if asked."""

import time

from hookline.model.values import JsonObject
from hookline_cli.client import Client, ProblemError, segment
from hookline_cli.exits import WaitError

BUSY = ("queued", "running")
FAILED = ("error", "cancelled")
LONGEST_HOLD_S = 25  # below the idle timeout of common proxies
POLL_S = 0.05
LOOPS_POLL_S = 0.25
FAILED_ELEMENTS_SHOWN = 10
ELEMENTS_SHOWN = 100


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._at = time.monotonic() + seconds

    @property
    def left_s(self) -> float:
        return max(self._at - time.monotonic(), 0)


def wait_for_event(client: Client, event_id: str, deadline: Deadline) -> JsonObject:
    while True:
        try:
            return client.get(f"/events/{segment(event_id)}", _held(deadline))
        except ProblemError as problem:
            if problem.status != 404:
                raise
        if not deadline.left_s:
            raise WaitError(f"event {event_id} is accepted, but was not dispatched within {deadline.seconds:g} s")
        time.sleep(POLL_S)


def wait_for_batch(client: Client, batch_id: str, deadline: Deadline) -> JsonObject:
    """The batch once it has ended or is waiting, or as it is at the deadline."""
    return _wait_while_busy(client, f"/batches/{segment(batch_id)}", deadline)


def wait_for_outcome(client: Client, batch_id: str, deadline: Deadline) -> JsonObject:
    path = f"/batches/{segment(batch_id)}/outcome"
    while (outcome := client.get(path, _held(deadline)))["status"] in (*BUSY, "waiting"):
        if not deadline.left_s:
            raise WaitError(
                f"batch {batch_id} is still {outcome['status']} after {deadline.seconds:g} s; see --timeout"
            )
    return outcome


def wait_for_run(client: Client, run_id: str, deadline: Deadline) -> JsonObject:
    run = _wait_while_busy(client, f"/runs/{segment(run_id)}", deadline)
    if run["status"] in BUSY:
        raise WaitError(f"run {run_id} is still {run['status']} after {deadline.seconds:g} s; see --timeout")
    return run


def wait_for_loops(client: Client, batch_id: str, action: str | None, deadline: Deadline) -> list[JsonObject]:
    """Waits until none of the batch's loops runs, and returns those with failed elements."""
    path = f"/batches/{segment(batch_id)}/loops"
    while running := client.get(path, {"action": action, "only": "running", "limit": 1})["items"]:
        if not deadline.left_s:
            raise WaitError(f"loop {running[0]['id']} is still running after {deadline.seconds:g} s; see --timeout")
        time.sleep(LOOPS_POLL_S)
    return list(client.items(path, {"action": action, "only": "failing"}))


def _wait_while_busy(client: Client, path: str, deadline: Deadline) -> JsonObject:
    while True:
        found = client.get(path, _held(deadline))
        if found["status"] not in BUSY or not deadline.left_s:
            return found


def _held(deadline: Deadline) -> JsonObject:
    return {"wait": round(min(deadline.left_s, LONGEST_HOLD_S), 3)}


def with_elements(client: Client, batch: JsonObject, *, failed_only: bool = True) -> JsonObject:
    """The batch, with the first page of its elements added to each loop or parallel as `elements`."""
    wanted = {"status": "error", "limit": FAILED_ELEMENTS_SHOWN} if failed_only else {"limit": ELEMENTS_SHOWN}

    def completed(action: JsonObject) -> JsonObject:
        if action["type"] not in ("loop", "parallel"):
            return action
        query: JsonObject = {**(wanted if action["type"] == "loop" else {}), "action": action["name"]}
        return action | {"elements": client.get(f"/batches/{batch['id']}/elements", query)}

    return batch | {"actions": [completed(action) for action in batch["actions"]]}
