"""Events, with why each job ran or did not."""

from hookline.model.values import JsonObject
from hookline_cli.display.batches import show_unmatched
from hookline_cli.display.formatting import labels_of, local_time
from hookline_cli.display.terminal import bold, dim, say


def show_event(event: JsonObject) -> None:
    say(bold(event["type"]), dim(f"  event {event['id']} · {local_time(event['accepted_at'])}  "), labels_of(event))
    if found := event.get("found"):
        say(dim(f"{found['path']}: "), found["excerpt"])
    started = (job["job"] for job in event["jobs"] if job["matched"])
    for job, batch in zip(started, event["batches"], strict=True):
        say("→ ", bold(job), f" got batch {batch}")
    show_unmatched(event)
    say()
