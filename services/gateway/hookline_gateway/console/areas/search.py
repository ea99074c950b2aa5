"""What "Go to" finds besides the pages: jobs by their names, and anything by its id."""

from starlette.responses import Response

from hookline.model.ids import is_id
from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_JOBS = 8
_KINDS = {"batches": "Batch", "events": "Event", "runs": "Run", "processes": "Process", "messages": "Mail"}


@area.get("/search")
async def search(visit: Visit) -> Response:
    sought, found = visit.query("q").lower(), []
    if sought and visit.me["tenant"]:
        for path, kind in _KINDS.items() if is_id(sought) else ():
            if await visit.api.find(f"/{path}/{sought}"):
                found.append((kind, sought, url(path, sought)))
        jobs = await visit.api.every("/hooks")
        names = [job["name"] for job in jobs if sought in f"{job['name']} {job.get('title') or ''}".lower()]
        names.sort(key=lambda name: (not name.lower().startswith(sought), sought not in name.lower()))
        found += [("Job", name, url("jobs", name)) for name in names[:MOST_JOBS]]
    return visit.page("search", sought=sought, found=found)
