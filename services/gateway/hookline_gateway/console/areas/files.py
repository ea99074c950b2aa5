from urllib.parse import quote

from starlette.responses import Response
from starlette.types import ASGIApp

from hookline.model.errors import HooklineError
from hookline.model.files import full_name
from hookline.model.values import JsonObject
from hookline_gateway.console.client import ProblemError, ignoring
from hookline_gateway.console.formatting import counted, url
from hookline_gateway.console.visits import Area, Visit, chunks_of

area = Area()


def _path(name: str) -> str:
    return f"/files/{name.removeprefix('/')}"


@area.get("/files")
async def list_files(visit: Visit) -> Response:
    wanted = {"contains": part} if (part := visit.query("part")) else {}  # a field `contains` would hide a method
    files = await visit.api.listing("/files", **visit.queries("prefix", "cursor"), **wanted)
    return visit.page("files", files=files)


@area.get("/files/download")
async def download(visit: Visit) -> ASGIApp:
    name = visit.request.query_params.get("name", "")
    if await _find(visit, name) is None:  # a relayed refusal would show as JSON
        raise ProblemError(404, f"there is no file {name!r:.200}")
    return visit.api.relayed(_path(name))


@area.post("/files")
async def upload(visit: Visit) -> Response:
    file = visit.upload()
    name = f"{visit.field('folder').strip().rstrip('/')}/{file.filename}"
    headers = {"content-type": file.content_type or "application/octet-stream"}
    headers |= {"if-match": quote(over)} if (over := visit.field("over")) else {"if-none-match": "*"}
    with ignoring(412):
        saved = (await visit.api.request("PUT", _path(name), body=chunks_of(file), headers=headers)).json
        return visit.done(url("files", prefix=f"{saved['name'].rpartition('/')[0]}/"), f"Saved {saved['name']}")
    if (there := await _find(visit, name)) is None:
        raise ProblemError(409, f"not saved: someone has just deleted {name}; upload it again")
    question = f"There is already a file {there['name']}, of {counted(there['size'], 'byte')}."
    return visit.ask(question, "over", {"Replace it": there["sha256"]})


async def _find(visit: Visit, name: str) -> JsonObject | None:
    """From the list, since the file's own address would give all its content."""
    try:
        name = full_name(name.removeprefix("/"), None)
    except HooklineError as error:
        raise ProblemError(422, str(error)) from None
    found = await visit.api.listing("/files", prefix=name, limit=1)
    return next((file for file in found.rows if file["name"] == name), None)


@area.post("/files/delete")
async def delete_file(visit: Visit) -> Response:
    name, seen = visit.field("name"), visit.field("version")
    with ignoring(412):
        await visit.api.request("DELETE", _path(name), headers={"if-match": quote(seen)} if seen else None)
        return visit.done(url("files"), f"Deleted {name}")
    raise ProblemError(409, f"not deleted: someone has replaced {name} since you opened the page; reload it")
