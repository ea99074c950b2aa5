from starlette.responses import Response

from hookline.model.values import JsonObject, dump_json
from hookline_gateway.console.client import Client, Listing
from hookline_gateway.console.conditional_writes import version_in
from hookline_gateway.console.flows import trigger_summary
from hookline_gateway.console.formatting import duration, elapsed_ms, url
from hookline_gateway.console.visits import Area, Visit

area = Area()

PER_PAGE = 50


@area.get("/schedules")
async def list_schedules(visit: Visit) -> Response:
    jobs = [job for job in await visit.api.every("/hooks") if job["trigger"]["type"] == "schedule"]
    jobs = [job for job in jobs if job["name"] > visit.query("cursor")]
    shown = Listing(jobs[:PER_PAGE], jobs[PER_PAGE - 1]["name"] if len(jobs) > PER_PAGE else None)
    api = visit.api
    rows = [
        (job, await api.get(f"/hooks/{job['name']}/schedule", count=0), await last_run(api, job["name"]))
        for job in shown.rows
    ]
    return visit.page("schedules/list", shown=shown, rows=rows, trigger_summary=trigger_summary)


async def last_run(api: Client, job: str) -> JsonObject | None:
    return next(iter((await api.listing("/runs", job=job, limit=1)).rows), None)


@area.post("/jobs/{name}/schedule")
async def move_next_run(visit: Visit, name: str) -> Response:
    moment = visit.time_field("next_run_at")
    found = await visit.api.request("GET", path := f"/hooks/{name}/schedule")
    version, doubts = version_in(found), []
    if visit.field("version") not in ("", version):
        doubts.append("The next run has changed since you opened the page.")
        if (upcoming := found.json["next_run_at"]) is not None:
            doubts.append(f"It is now due in {duration(elapsed_ms(visit.now(), upcoming))}.")
    if (late_ms := elapsed_ms(moment, visit.now())) > 0:
        doubts.append(
            f"That time passed {duration(late_ms)} ago. The run would count as missed, and may start at once."
        )
    if doubts and visit.field("over") != version:
        return visit.ask(" ".join(doubts), "over", {"Move it anyway": version})
    body = dump_json({"next_run_at": moment}).encode()
    await visit.api.request("PATCH", path, body=body, headers={"if-match": f'"{version}"'})
    return visit.done(url("jobs", name), "Moved the next run")


@area.get("/runs")
async def list_runs(visit: Visit) -> Response:
    wanted = visit.queries("job", "status", "cursor")
    return visit.page("schedules/runs", runs=await visit.api.listing("/runs", **wanted))


@area.get("/runs/{run_id}")
async def show_run(visit: Visit, run_id: str) -> Response:
    run = await visit.api.get(f"/runs/{run_id}")
    batches = await visit.api.listing("/batches", run=run_id, cursor=visit.query("cursor"))
    return visit.page("schedules/run", run=run, batches=batches)
