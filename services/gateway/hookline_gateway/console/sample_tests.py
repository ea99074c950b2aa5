"""Tests to start from in the editor's Test tab: one made up to fit the job, and some from real events."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from hookline.language.documents import write_yaml
from hookline.model.ids import short_id
from hookline.model.values import Json, JsonObject, dump_json
from hookline_gateway.console.client import Client
from hookline_gateway.console.flows import every_step, flow_of
from hookline_gateway.console.sample_data import data_for

MOST_REAL_EVENTS = 3
MOST_EVENT_CHARACTERS = 20_000


class RealEvent(NamedTuple):
    id: str
    type: str
    at: str
    test: str


def made_up_test(job: JsonObject) -> str:
    """The API must have found the job valid."""
    return _test(job, "It succeeds", _given(job["trigger"], data_for(job)))


async def real_events(api: Client, job: JsonObject) -> list[RealEvent]:
    """Those that the job ran for or, if it has not run, any of the trigger's type."""
    trigger, found = job["trigger"], []
    for event in await _events_of_batches(api, job) or await _events_of_type(api, trigger):
        if len(dump_json(given := _given_from(trigger, event))) <= MOST_EVENT_CHARACTERS:
            test = _test(job, f"It succeeds for {short_id(event['id'])}", given)
            found.append(RealEvent(event["id"], event["type"], event["accepted_at"], test))
    return found


async def _events_of_batches(api: Client, job: JsonObject) -> list[JsonObject]:
    events = []
    batches = await api.listing("/batches", job=job["name"], trigger=job["trigger"]["type"], limit=MOST_REAL_EVENTS)
    for batch in batches.rows:
        if log := await api.find(f"/batches/{batch['id']}/log", limit=1):
            event = log["items"][0]["data"]["event"]
            if _fits(job["trigger"], event):
                events.append(event | {"id": batch["event_id"] or batch["id"], "accepted_at": batch["created_at"]})
    return events


async def _events_of_type(api: Client, trigger: JsonObject) -> list[JsonObject]:
    if trigger["type"] != "event":
        return []
    listed = await api.listing("/events", type=max(trigger["event_type"].split("*"), key=len))
    fitting = [each["id"] for each in listed.rows if _fits(trigger, each)][:MOST_REAL_EVENTS]
    return [event for event_id in fitting if (event := await api.find(f"/events/{event_id}"))]


def _fits(trigger: JsonObject, event: JsonObject) -> bool:
    if trigger["type"] == "record":
        return bool(event["change"]["record"]["entity"] == trigger["entity"])
    return trigger["type"] != "event" or fnmatchcase(event["type"], trigger["event_type"])


def _test(job: JsonObject, name: str, given: JsonObject) -> str:
    steps = list(every_step(flow_of(job).steps))
    answers = {
        "responses": [answer for step in steps for answer in _responses(step.name, step.type)],
        "approvals": [{"action": step.name, "approved": True} for step in steps if step.type == "approval"],
    }
    needed = {setting: each for setting, each in answers.items() if each}
    return write_yaml({"name": name, **given, **needed, "expect": {"status": "success"}})


def _responses(action: str, action_type: str) -> Iterator[JsonObject]:
    if action_type == "http_request":
        yield {"action": action, "status": 200, "json": {}, "times": 100}
    elif action_type == "ai_agent":
        yield {"action": action, "result": "example", "times": 100}


def _given(trigger: JsonObject, data: Json) -> JsonObject:
    match trigger["type"]:
        case "event":
            return {"event": {"type": trigger["event_type"].replace("*", "example"), "data": data}}
        case "record":
            change = (trigger.get("events") or ["created"])[0]
            previous: JsonObject = {"previous": {}} if change == "updated" else {}
            return {"record": {"event": change, "data": data or {"name": "example"}, **previous}}
        case "web":
            path = re.sub(r"\{\w+\}", "example", trigger["path"])
            return {"request": {"path": path} | ({"json": data} if data else {})}
        case "operation" | "schedule" as setting:
            return {setting: {"data": data}}
    return {"run": {"data": data}}


def _given_from(trigger: JsonObject, event: JsonObject) -> JsonObject:
    """A request's headers are left out, as they may hold its sender's credentials."""
    data = event.get("data")
    if change := event.get("change"):
        record = {"event": change["kinds"][0], "entity": change["record"]["entity"], "id": change["record"]["id"]}
        previous = {"previous": change["previous"]["data"]} if change.get("previous") else {}
        return {"record": record | {"data": change["record"]["data"]} | previous}
    if request := event.get("request"):
        asked = {name: request[name] for name in ("method", "path", "query") if request.get(name)}
        return {"request": asked | ({"json": data} if data else {})}
    return {"event": {"type": event["type"], "data": data}} if trigger["type"] == "event" else _given(trigger, data)
