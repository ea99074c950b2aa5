"""`python_client.py URL KEY` runs beside a generated `hookline_client`, and prints what it found with it."""

import json
import sys
import time

from hookline_client import AuthenticatedClient
from hookline_client.api.batches import get_batch
from hookline_client.api.events import get_event, publish_events
from hookline_client.api.hooks import get_job, save_job
from hookline_client.models import CloudEvent, EventsAccepted, EventTrigger, EventView, Job, RenderTemplate

url, key = sys.argv[1:]
client = AuthenticatedClient(url, key, httpx_args={"trust_env": False})

action = RenderTemplate(name="hello", type_="render_template", template="Hello, {{ event.getData().name }}")
job = Job(name="greet", trigger=EventTrigger(type_="event", event_type="user.joined"), actions=[action])
saved = save_job.sync_detailed("greet", client=client, body=job)
assert saved.status_code == 201, saved.content
assert isinstance(get_job.sync("greet", client=client).actions[0], RenderTemplate)

sent = CloudEvent(specversion="1.0", id="1", source="shop", type_="user.joined", data={"name": "Ada"})
accepted = publish_events.sync(client=client, body=sent)
assert isinstance(accepted, EventsAccepted), accepted

deadline = time.monotonic() + 30
while not isinstance(event := get_event.sync(accepted.event_ids[0], client=client), EventView):
    assert time.monotonic() < deadline, event
    time.sleep(0.05)

batch = get_batch.sync(event.batches[0], client=client, wait=30)
problem = get_job.sync("no-such-job", client=client)
result = batch.actions[0].result["content"]
print(json.dumps({"batch": batch.id, "status": batch.status, "result": result, "missing": problem.status}))
