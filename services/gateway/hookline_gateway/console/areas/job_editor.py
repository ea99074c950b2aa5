from functools import cache
from importlib.resources import files
from typing import NamedTuple

from starlette.responses import Response

from hookline.language.documents import write_yaml
from hookline.model.values import Json, dump_json
from hookline_gateway.console.areas.jobs import version_of
from hookline_gateway.console.client import Client
from hookline_gateway.console.diffs import hunks_between
from hookline_gateway.console.drafts import DraftError, as_text, check_job, read_draft, save_draft, saved_notice
from hookline_gateway.console.flows import Flow, every_step, flow_of
from hookline_gateway.console.formatting import url
from hookline_gateway.console.rendering import run_in_thread
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_SAMPLE_CHARACTERS = 2_000


class Starter(NamedTuple):
    label: str
    text: str


@cache
def starters() -> dict[str, Starter]:
    """A starter's file is named `ORDER-NAME.yaml`, and its first line is a comment with its label."""
    found = {}
    for file in sorted((files("hookline_gateway.console") / "starters").iterdir(), key=lambda file: file.name):
        comment, _, text = file.read_text("utf-8").partition("\n")
        found[file.name.removesuffix(".yaml").partition("-")[2]] = Starter(comment.removeprefix("# "), text)
    return found


@area.get("/new-job")
async def new_job(visit: Visit) -> Response:
    chosen = visit.query("starter") if visit.query("starter") in starters() else next(iter(starters()))
    text = starters()[chosen].text
    flow = flow_of((await read_draft(text, "job", visit.settings)).written)
    test_text = _first_test(flow, {})
    return visit.page(
        "jobs/editor", job=None, text=text, flow=flow, test_text=test_text, starters=starters(), chosen=chosen
    )


@area.get("/jobs/{name}/edit")
async def edit_job(visit: Visit, name: str) -> Response:
    job = await visit.api.get(f"/hooks/{name}")
    version = visit.number("version", job["version"])
    shown = job if version == job["version"] else await version_of(visit.api, name, version)
    flow = flow_of(shown)
    test_text = _first_test(flow, await _latest_data(visit.api, name))
    return visit.page("jobs/editor", job=job, text=as_text("job", shown), flow=flow, test_text=test_text)


async def _latest_data(api: Client, job: str) -> Json:
    """What the job's newest batch was given, if that is small."""
    for batch in (await api.listing("/batches", job=job, limit=1)).rows:
        if log := await api.find(f"/batches/{batch['id']}/log", limit=1):
            event = log["items"][0]["data"]["event"]
            data = event["change"]["record"]["data"] if "change" in event else event.get("data", {})
            return data if len(dump_json(data)) <= MOST_SAMPLE_CHARACTERS else {}
    return {}


def _first_test(flow: Flow, data: Json) -> str:
    responses = [{"action": step.name, "status": 200} for step in every_step(flow.steps) if step.type == "http_request"]
    test = {"name": "It succeeds", "run": {"data": data}, "responses": responses, "expect": {"status": "success"}}
    return write_yaml(test)


@area.post("/editor/check")
async def check(visit: Visit) -> Response:
    try:
        draft, warnings = await check_job(visit)
    except DraftError as error:  # no failure: a draft is wrong most of the time that it is being typed
        return visit.page("findings", findings=error.findings)
    saved = await visit.api.find(f"/hooks/{draft.name}")
    hunks = await run_in_thread(visit.request, lambda: hunks_between(saved, draft.written))
    return visit.page("jobs/checked", findings=warnings, flow=flow_of(draft.written), hunks=hunks)


@area.post("/editor/save")
async def save_job(visit: Visit) -> Response:
    saved = await save_draft(visit, "job", "/hooks")
    return visit.done(url("jobs", saved["name"]), saved_notice(visit, saved))
