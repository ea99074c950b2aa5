"""Hookline's API, as a test calls it."""

import json
import ssl
import uuid

import httpx2

from tests.support.waiting import TIMEOUT_S, eventually

ENDED = ("success", "error", "skipped", "cancelled")
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used; httpx would load certificates for each client


def expect(response, status):
    """The body of a reply that must have this status."""
    assert response.status_code == status, f"{response.status_code}: {response.text:.2000}"
    return response.json() if response.content else None


def action(batch, name):
    """Of a batch or an element."""
    return {each["name"]: each for each in batch["actions"]}[name]


def statuses(batch):
    return {each["name"]: each["status"] for each in batch["actions"]}


def cloud_event(event_type, data=None, **attributes):
    return {
        "specversion": "1.0",
        "id": uuid.uuid4().hex,
        "source": "tests",
        "type": event_type,
        "data": data,
    } | attributes


class Api(httpx2.Client):
    """Paths are under /api/v1."""

    def __init__(self, url, key, event_hooks=None):
        headers = {"Authorization": f"Bearer {key}"}
        super().__init__(base_url=f"{url}/api/v1", headers=headers, timeout=2 * TIMEOUT_S, verify=_TLS, trust_env=False)
        self.url, self.key, self.event_hooks = url, key, event_hooks or {}

    def build_request(self, method, url, **options):
        if (body := options.pop("json", None)) is not None:  # httpx cannot write a lone surrogate
            options["content"] = json.dumps(body)
            options["headers"] = {"Content-Type": "application/json", **(options.get("headers") or {})}
        return super().build_request(method, url, **options)

    def read(self, path, **query):
        return expect(self.get(path, params=query), 200)

    def items(self, path, **query):
        """Those of every page."""
        page = self.read(path, **query)
        found = page["items"]
        while page["next"]:
            page = self.read(path, **query, cursor=page["next"])
            found += page["items"]
        return found


class Operator(Api):
    def new_tenant(self, **settings):
        created = expect(self.post("/tenants", json={"name": f"t-{uuid.uuid4().hex[:12]}", **settings}), 201)
        return Tenant(self.url, created["api_key"], created["name"], self.event_hooks)


class Tenant(Api):
    def __init__(self, url, key, name, event_hooks=None):
        super().__init__(url, key, event_hooks)
        self.name = name

    def save(self, name, *actions, trigger=None, **settings):
        """Saves a job, by default one that only a manual run or another job starts."""
        job = {"trigger": trigger or {"type": "job"}, "actions": list(actions), **settings}
        response = self.put(f"/hooks/{name}", json=job)
        assert response.is_success, response.text
        return response.json()

    def set(self, key, value, secret=False):
        self.put(f"/site-data/{key}", json={"value": value, "secret": secret}).raise_for_status()

    def start(self, job, data=None):
        """The id of a manual run's batch."""
        return expect(self.post(f"/hooks/{job}/run", json={"data": data}), 202)["batch"]

    def ended(self, batch):
        def probe():
            found = self.read(f"/batches/{batch}", wait=5)
            return found["status"] in ENDED and found

        return eventually(probe)

    def run(self, *actions, data=None, **settings):
        """Saves the actions as the job `main`, runs it, and returns the ended batch."""
        self.save("main", *actions, **settings)
        return self.ended(self.start("main", data))

    def retry(self, batch, **settings):
        expect(self.post(f"/batches/{batch}/retry", json=settings), 202)
        return self.ended(batch)

    def elements(self, batch, **query):
        return self.items(f"/batches/{batch}/elements", **query)

    def log(self, batch, **query):
        return self.items(f"/batches/{batch}/log", **query)

    def web(self, path, method="POST", **options):
        return self.request(method, f"{self.url}/web/{self.name}/{path}", **options)

    def publish(self, event_type, data=None, **attributes):
        """The event's id."""
        event, headers = cloud_event(event_type, data, **attributes), {"Content-Type": "application/cloudevents+json"}
        return expect(self.post("/events", json=event, headers=headers), 202)["event_ids"][0]

    def dispatched(self, event_id):
        return eventually(lambda: (response := self.get(f"/events/{event_id}")).is_success and response.json())

    def batches_of(self, event_id):
        """Ended."""
        return [self.ended(batch) for batch in self.dispatched(event_id)["batches"]]
