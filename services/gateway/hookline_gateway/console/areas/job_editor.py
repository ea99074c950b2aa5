from functools import cache
from importlib.resources import files
from typing import NamedTuple

from starlette.responses import Response

from hookline.features.definitions.source_text import generated_text, with_active
from hookline.model.values import JsonObject
from hookline_gateway.console.areas.jobs import version_of
from hookline_gateway.console.conditional_writes import version_in
from hookline_gateway.console.diffs import hunks_between
from hookline_gateway.console.drafts import Draft, DraftError, check_job, read_draft, save_draft, saved_notice
from hookline_gateway.console.flows import flow_of
from hookline_gateway.console.formatting import url
from hookline_gateway.console.rendering import run_in_thread
from hookline_gateway.console.sample_tests import made_up_test
from hookline_gateway.console.visits import Area, Visit

area = Area()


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
    written = (await read_draft(text, "job", visit.settings)).written
    return _editor(visit, text, written, job=None, own_tests="", starters=starters(), chosen=chosen)


@area.get("/jobs/{name}/edit")
async def edit_job(visit: Visit, name: str) -> Response:
    """`newest` is the version that was the newest when the user chose an earlier one, and that a save may replace."""
    job = await visit.api.get(f"/hooks/{name}")
    version = visit.number("version", job["version"])
    source = await visit.api.request("GET", f"/hooks/{name}/versions/{version}/source")
    if version == job["version"]:
        text, written, opened = source.json["text"], job, version_in(source)
    else:
        written, opened = await version_of(visit.api, name, version), str(visit.number("newest", version))
        text = await _switched(visit, source.json["text"], written, job["active"])
    return _editor(visit, text, written, job=job, source=source.json, own_tests=source.json["tests"], opened=opened)


def _editor(visit: Visit, text: str, written: JsonObject, **context: object) -> Response:
    return visit.page("jobs/editor", text=text, flow=flow_of(written), made_up_test=made_up_test(written), **context)


async def _switched(visit: Visit, text: str, written: JsonObject, active: bool) -> str:
    switched = await run_in_thread(visit.request, lambda: with_active(text, active, visit.settings))
    return switched or generated_text("job", written | {"active": active})


@area.post("/editor/check")
async def check(visit: Visit) -> Response:
    try:
        draft, warnings = await check_job(visit)
    except DraftError as error:  # no failure: a draft is wrong most of the time that it is being typed
        return visit.page("findings", findings=error.findings)
    saved = await visit.api.find(f"/hooks/{draft.name}/source")
    hunks = await run_in_thread(visit.request, lambda: hunks_between(saved["text"] if saved else "", draft.text))
    return visit.page("jobs/checked", findings=warnings, flow=flow_of(draft.written), hunks=hunks, saved=saved)


@area.post("/editor/save")
async def save_job(visit: Visit) -> Response:
    draft = await read_draft(visit.field("text"), "job", visit.settings)
    if stays_off := await _stays_off(visit, draft):
        draft = draft._replace(text=await _switched(visit, draft.text, draft.written, active=False))
    saved = await save_draft(visit, "job", "/hooks", draft, visit.field("tests") if "tests" in visit.form else None)
    return visit.done(url("jobs", saved["name"]), saved_notice(visit, saved) + (". It stays inactive" * stays_off))


async def _stays_off(visit: Visit, draft: Draft) -> bool:
    """Only `active: true`, written by someone who has seen that the job is inactive, switches it on."""
    if draft.name != visit.field("name") or (draft.written.get("active") is True and not visit.field("over")):
        return False
    job = await visit.api.find(f"/hooks/{draft.name}")
    return job is not None and not job["active"]
