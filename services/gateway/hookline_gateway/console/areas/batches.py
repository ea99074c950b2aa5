import re

from starlette.responses import Response

from hookline.model.entries import ENDED, Status
from hookline.model.values import JsonObject
from hookline_gateway.console.areas.jobs import version_of
from hookline_gateway.console.charts import spans_of, stops_in
from hookline_gateway.console.client import Client, ignoring
from hookline_gateway.console.flows import Flow, flow_of
from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()

ENDING_FILTERS = ("ended_as", "ended_since", "ended_until")
FILTERS = (
    *("job", "status", "trigger", "event_id", "parent", "run", "label", "holding", "since", "until"),
    *ENDING_FILTERS,
)
MOST_RELATED = 20
ELEMENTS_PER_PAGE = 25

_HOLDER = re.compile(r"; batch ([0-9a-f]+) has failed")  # in the reason of a batch that waits behind it
_CANCELLER = re.compile(r"^cancelled by the event ([0-9a-f]+),")


@area.get("/batches")
async def list_batches(visit: Visit) -> Response:
    filters = visit.queries(*FILTERS)
    batches = await visit.api.listing("/batches", **filters, cursor=visit.query("cursor"))
    names = [] if visit.is_partial else [job["name"] for job in await visit.api.every("/hooks")]
    ending = visit.queries(*ENDING_FILTERS)
    return visit.page(
        "batches/list", batches=batches, filters=filters, ending=ending, job_names=names, statuses=list(Status)
    )


@area.get("/batches/{batch_id}")
async def show_batch(visit: Visit, batch_id: str) -> Response:
    api, path = visit.api, f"/batches/{batch_id}"
    log = await api.every(f"{path}/log")
    batch = await api.get(path, at=len(log))
    if not batch["finished_at"] and (present := await api.get(path))["status"] == batch["status"]:
        batch["reason"] = present["reason"]  # with what its log cannot say: a failure ahead of it, a pause, a stall
    seq = max(min(visit.number("at", len(log)), len(log)), 1)
    state, entry = batch if seq == len(log) else await api.get(path, at=seq), log[seq - 1]
    is_going_on = seq == len(log) and batch["status"] not in ENDED
    now = visit.now() if is_going_on else entry["at"]
    branches = await _branches(api, state, now, is_latest=seq == len(log))
    in_branches = [action for each in branches.values() for branch in each for action in branch["actions"]]
    return visit.page(
        "batches/batch",
        batch=batch,
        state=state,
        entry=entry,
        log=log,
        spans=spans_of(state["actions"], now),
        stops=stops_in(log[:seq], visit.now() if seq == len(log) else entry["at"]),
        group=next((each["data"]["events"] for each in reversed(log) if each["type"] == "gathered"), []),
        holders=_HOLDER.findall(batch["reason"] or "") if batch["status"] == "queued" else [],
        cancelled_by=_CANCELLER.findall(batch["reason"] or ""),
        branches=branches,
        loops=await _loops(api, batch_id, state["actions"]) if seq == len(log) else {},
        flow=await _flow(api, state),
        children=await api.listing("/batches", parent=batch_id, limit=MOST_RELATED),
        mail=await api.listing("/messages", batch=batch_id, limit=MOST_RELATED),
        reached={action["name"]: action["status"] for action in (*state["actions"], *in_branches)},
        parent=batch["parent"] and await api.find(f"/batches/{batch['parent']}"),
        **await _for_heading(visit, batch),
    )


async def _loops(api: Client, batch_id: str, actions: list[JsonObject], owner: str = "") -> dict[str, JsonObject]:
    """The present counts of a batch's or an element's loops, by action. A loop that runs has no result to show yet."""
    prefix = f"{owner}/" if owner else ""
    found: dict[str, JsonObject] = {}
    for name in (action["name"] for action in actions if action["type"] == "loop"):
        loops = await api.listing(f"/batches/{batch_id}/loops", action=name, cursor=prefix, limit=MOST_RELATED)
        if own := [loop for loop in loops.rows if loop["id"].startswith(prefix)]:
            found[name] = max(own, key=lambda loop: (len(loop["id"]), loop["id"]))  # `each~2` follows `each`
    return found


async def _branches(api: Client, batch: JsonObject, now: str, is_latest: bool) -> dict[str, list[JsonObject]]:
    """The elements of each `parallel`. They are known only as they are now, so a past state has none."""
    found = {}
    for action in batch["actions"] if is_latest else ():
        if action["type"] == "parallel":
            elements = await api.every(f"/batches/{batch['id']}/elements", action=action["name"])
            found[action["name"]] = [each | {"spans": spans_of(each["actions"], now)} for each in elements]
    return found


async def _flow(api: Client, batch: JsonObject) -> Flow | None:
    """None once the job has been deleted."""
    with ignoring(404):
        return flow_of(await version_of(api, batch["job"], batch["job_version"]))
    return None


async def _for_heading(visit: Visit, batch: JsonObject) -> dict[str, object]:
    newest = await visit.api.find(f"/hooks/{batch['job']}/versions", limit=1)
    trace_url = visit.settings.trace_url.replace("{trace_id}", batch["trace_id"]).replace("{batch}", batch["id"])
    return {"trace_url": trace_url, "latest_version": newest and newest["items"][0]["version"]}


@area.get("/batches/{batch_id}/elements")
async def list_elements(visit: Visit, batch_id: str) -> Response:
    batch = await visit.api.get(f"/batches/{batch_id}")
    wanted = visit.queries("action", "status", "cursor")
    elements = await visit.api.listing(f"/batches/{batch_id}/elements", **wanted, limit=ELEMENTS_PER_PAGE)
    now, loops = visit.now(), f"/batches/{batch_id}/loops"
    return visit.page(
        "batches/elements",
        batch=batch,
        elements=elements,
        spans={element["id"]: spans_of(element["actions"], now) for element in elements.rows},
        loops={each["id"]: await _loops(visit.api, batch_id, each["actions"], each["id"]) for each in elements.rows},
        statuses=list(Status),
        has_failed=(await visit.api.listing(loops, only="failing", action=visit.query("action"), limit=1)).rows,
        is_going=(await visit.api.listing(loops, only="running", limit=1)).rows,
        **await _for_heading(visit, batch),
    )


@area.post("/batches/{batch_id}/elements/retry")
async def retry_elements(visit: Visit, batch_id: str) -> Response:
    action, body = visit.field("action") or None, {"latest_version": bool(visit.field("latest_version"))}
    failed, cursor = 0, None
    while True:
        page = await visit.api.send("POST", f"/batches/{batch_id}/elements/retry", body, action=action, cursor=cursor)
        failed += page["failed"]
        if (cursor := page["next"]) is None:
            return visit.done(
                url("batches", batch_id, "elements", action=action), f"Failed elements retried: {failed:,}"
            )


@area.get("/batches/{batch_id}/log")
async def show_log(visit: Visit, batch_id: str) -> Response:
    batch = await visit.api.get(f"/batches/{batch_id}")
    log = await visit.api.listing(
        f"/batches/{batch_id}/log", element=visit.query("element"), cursor=visit.query("cursor")
    )
    return visit.page("batches/log", batch=batch, log=log, **await _for_heading(visit, batch))


@area.post("/batches/{batch_id}/retry")
async def retry(visit: Visit, batch_id: str) -> Response:
    await visit.api.send("POST", f"/batches/{batch_id}/retry", {"latest_version": bool(visit.field("latest_version"))})
    return visit.done(url("batches", batch_id), "The batch goes on from its failed action")


@area.post("/batches/{batch_id}/rerun")
async def rerun(visit: Visit, batch_id: str) -> Response:
    started = await visit.api.send("POST", f"/batches/{batch_id}/rerun")
    return visit.done(url("batches", started["batch"]), "This new batch runs it again")


@area.post("/batches/{batch_id}/release")
async def release(visit: Visit, batch_id: str) -> Response:
    await visit.api.send("POST", f"/batches/{batch_id}/release")
    return visit.done(url("batches", batch_id), "Released its place")


@area.post("/batches/{batch_id}/cancel")
async def cancel(visit: Visit, batch_id: str) -> Response:
    await visit.api.send("POST", f"/batches/{batch_id}/cancel", {"force": bool(visit.field("force"))})
    if visit.field("elements"):
        return visit.done(url("batches", batch_id, "elements"), "Cancelled the elements")
    return visit.done(url("batches", batch_id), "Cancelled the batch")
