"""Whether an event fits a job's trigger, in a dry run."""

from msgspec.structs import replace

from hookline.core.catalog.catalog import Catalog
from hookline.model.events import Event
from hookline.model.triggers import When


def as_received_by(name: str, catalog: Catalog, event: Event) -> Event | None:
    """None if the job's trigger does not fit. A web request gets the parameters of this job's path."""
    if (saved := catalog.jobs.get(name)) is None:
        return None
    if event.trigger in ("manual", "job", "schedule"):
        return event
    if request := event.request:
        segments = request.path.split("/")
        routes = [route for route in catalog.triggers.web_routes(segments) if route.saved.job.active]
        found = next((route for route in routes if request.method in route.trigger.methods), None)
        if found is None or found.saved.job.name != name:
            return None
        return replace(event, request=replace(request, job=name, params=found.trigger.parameters(segments)))
    when: When = "before" if saved.job.is_before else "after"
    return event if any(each.job.name == name for each in catalog.triggers.fitting(event, when)) else None
