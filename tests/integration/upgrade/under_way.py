"""Work that one build begins and another must finish: waiting, in line, failed, parked and in the middle of a loop."""

import threading

from tests.support.actions import call, loop, on_event, render, trigger, when
from tests.support.client import action, cloud_event, expect
from tests.support.recorder import Answer
from tests.support.waiting import eventually

ASK = {"name": "ask", "type": "approval", "message": "Go on?"}
PAUSE_S = 12  # the timers are to outlast the first build
BACKLOG = 800  # at four a second, enough to stand in a lane until it is parked


class UnderWay:
    def __init__(self, tenant, busy_tenant, remote, smtp):
        self._remote, self._smtp, self._upgraded = remote, smtp, threading.Event()
        self._begin_backlog(busy_tenant)
        self._begin_waiting(tenant)

    def _until_upgraded(self, status):
        """An endpoint that refuses the item 3 until the other build runs."""

        def answer(request):
            is_refused = request.json() == [3] and not self._upgraded.is_set()
            return Answer(status, headers={"Retry-After": "6"}) if is_refused else Answer()

        return answer

    def _post(self, path, value, answer, **settings):
        return call("post", self._remote.on(path, answer), method="POST", json=[value], **settings)

    def _sent(self, path):
        return [request.json()[0] for request in self._remote.received(path)]

    def _begin_waiting(self, tenant):
        secret = render("secret", "{{ siteData.get('token') }}")
        tenant.set("token", "kept-across", secret=True)
        tenant.save("ask", secret, ASK, self._post("/asked", "{{ runData.get('secret').content }}", Answer()))
        tenant.save("line", ASK, concurrency={"limit": 1})
        tenant.save("fail", render("done"), self._post("/failed", 3, self._until_upgraded(500)))
        tenant.save("fail-loop", loop("each", self._post("/some", "{{ loopElement }}", self._until_upgraded(500))))
        tenant.save("sleep", {"name": "long", "type": "delay", "seconds": 86_400})
        tenant.save("hold", ASK, trigger={"type": "record", "entity": "order", "when": "before"})
        tenant.save("wrap-up", self._post("/wrapped", "{{ event.getData().total_batches }}", Answer()))
        source = {"source": {"type": "list", "items": [1, 2]}, "wrap_up_job": "wrap-up"}
        tenant.save("nightly", ASK, trigger={"type": "schedule", "frequency": "ignore", **source})
        expect(tenant.put("/entities/order", json={}), 201)

        self._asking, self._sleeping = tenant.start("ask"), tenant.start("sleep")
        self._line = [tenant.start("line") for _ in range(3)]
        self._failed = [tenant.start("fail"), tenant.start("fail-loop", [1, 2, 3])]
        self._held = expect(tenant.post("/records/order", json={"id": "o", "data": {"total": 5}}), 202)
        self._run = expect(tenant.post("/hooks/nightly/run", json={}), 202)["run"]
        assert [tenant.ended(batch)["status"] for batch in self._failed] == ["error", "error"]
        eventually(lambda: len(tenant.items("/approvals")) == 5)
        tenant.save("ask", render("newer"))  # a batch finishes on the version it started with

    def _begin_backlog(self, tenant):
        def slowly(request):
            self._upgraded.wait(1)
            return Answer()

        tenant.save("drain", self._post("/backlog", "{{ event.getData() }}", slowly), trigger=on_event("n"))
        events = [cloud_event("n", n) for n in range(BACKLOG)]
        expect(tenant.post("/events", json=events, headers={"Content-Type": "application/cloudevents-batch+json"}), 202)
        eventually(lambda: len(tenant.items("/batches", limit=1000)) == BACKLOG)

    def begin_timed(self, tenant):
        """What would end by itself, so it comes last."""
        retried = self._post("/loop", "{{ loopElement }}", self._until_upgraded(503), retries=10)
        deferral = when(
            "if", "not siteData.get('paid')", {"name": "v", "type": "verdict", "status": "deferred", "retry_after": 3}
        )
        tenant.set("paid", False)
        expect(tenant.put("/operations/pay", json={}), 201)
        tenant.save("may-pay", deferral, trigger={"type": "operation", "name": "pay", "when": "before"})
        tenant.save("loop", loop("each", retried, processing="sequential", collect="loopElement"))
        tenant.save("child", {"name": "short", "type": "delay", "seconds": PAUSE_S})
        tenant.save("parent", trigger("call", "child"))
        tenant.save("throttled", render("a"), throttle={"limit": 1, "per_seconds": PAUSE_S})
        tenant.save("debounced", render("a"), debounce={"seconds": PAUSE_S})
        tenant.save("mail", {"name": "a", "type": "send_email", "to": "late@example.com", "subject": "Hi", "body": "."})
        self._smtp.replies_to_rcpt["late@example.com"] += ["451 try later"] * 20

        self._looping = tenant.start("loop", [1, 2, 3, 4, 5])
        self._deferred = expect(tenant.post("/operations/pay", json={}), 202)["id"]
        tenant.ended(tenant.start("mail"))
        eventually(lambda: 3 in self._sent("/loop"))
        child = action(tenant.ended(tenant.start("parent")), "call")["result"]["targetBatch"]
        self._timed = [child, *(tenant.start(job) for job in ("throttled", "throttled", "debounced"))]
        assert tenant.read(f"/batches/{child}", wait=5)["status"] == "waiting"
        assert [tenant.read(f"/batches/{batch}")["status"] for batch in self._timed[2:]] == ["queued", "queued"]

    def let_go(self):
        """Between the two builds: from here on, the outside world answers well."""
        assert 4 not in self._sent("/loop") and len(self._sent("/backlog")) < BACKLOG
        self._upgraded.set()
        self._smtp.replies_to_rcpt.clear()

    def finish(self, tenant, busy_tenant):
        def approve(batch):
            eventually(lambda: tenant.read(f"/batches/{batch}")["status"] == "waiting")
            [asked] = [each for each in tenant.items("/approvals") if each["batch"] == batch]
            named = {"question": asked["question"]} if "question" in asked else {}  # the first release has none
            expect(tenant.post(f"/batches/{batch}/resume", json={"approved": True, **named}), 202)
            assert tenant.ended(batch)["status"] == "success"

        tenant.set("paid", True)
        assert [tenant.read(f"/batches/{batch}")["status"] for batch in self._line] == ["waiting", "queued", "queued"]
        of_run = [batch["id"] for batch in tenant.items("/batches", run=self._run)]
        for batch in (self._asking, *self._line, *self._held["batches"], *of_run):
            approve(batch)
        assert self._sent("/asked") == ["kept-across"]
        assert tenant.read("/records/order/o")["data"] == {"total": 5}
        eventually(lambda: tenant.read(f"/runs/{self._run}")["status"] == "success")
        assert self._sent("/wrapped") == [2]

        assert [tenant.retry(batch)["status"] for batch in self._failed] == ["success", "success"]
        assert sorted(self._sent("/some")) == [1, 2, 3, 3]
        expect(tenant.post(f"/batches/{self._sleeping}/cancel"), 202)
        assert tenant.ended(self._sleeping)["status"] == "cancelled"

        assert action(tenant.ended(self._looping), "each")["result"]["results"] == [1, 2, 3, 4, 5]
        assert [item for item in self._sent("/loop") if item != 3] == [1, 2, 4, 5]
        assert [tenant.ended(batch)["status"] for batch in self._timed] == ["success"] * 4
        eventually(lambda: tenant.read(f"/processes/{self._deferred}")["status"] == "accepted")
        assert self._smtp.to("late@example.com").mail["Subject"] == "Hi"
        eventually(lambda: len(busy_tenant.items("/batches", status="success", limit=1000)) == BACKLOG, 120)
        assert sorted(self._sent("/backlog")) == list(range(BACKLOG))
