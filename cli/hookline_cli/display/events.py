"""Events, with why each job ran or did not, and what else came of them."""

from hookline.model.values import JsonObject
from hookline_cli.display.batches import show_unmatched
from hookline_cli.display.formatting import labels_of, local_time
from hookline_cli.display.terminal import bold, dim, say

MOST_NAMED = 5


def show_event(event: JsonObject) -> None:
    say(bold(event["type"]), dim(f"  event {event['id']} · {local_time(event['accepted_at'])}  "), labels_of(event))
    if found := event.get("found"):
        say(dim(f"{found['path']}: "), found["excerpt"])
    started = [job["job"] for job in event["jobs"] if job["matched"]]
    for job, batch in zip(started, event["batches"], strict=False):
        say("→ ", bold(job), f" got batch {batch}")
    if event["jobs"] or not (event["woken"] or event["cancelled"]):
        show_unmatched(event)
    for batch in event["batches"][len(started) :]:
        say(f"→ a replay gave it to batch {batch}")
    for effect, verb in (("woken", "woke"), ("cancelled", "cancelled")):
        for batch in event[effect][:MOST_NAMED]:
            say(f"→ it {verb} batch {batch}")
        if (more := event[f"{effect}_count"] - MOST_NAMED) > 0:
            say(dim(f"  and {more:,} more"))
    say()
