from starlette.responses import Response
from starlette.types import ASGIApp

from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit, chunks_of

area = Area()


def _path(name: str) -> str:
    return f"/files/{name.removeprefix('/')}"


@area.get("/files")
async def list_files(visit: Visit) -> Response:
    files = await visit.api.listing("/files", prefix=visit.query("prefix"), cursor=visit.query("cursor"))
    return visit.page("files", files=files)


@area.get("/files/download")
async def download(visit: Visit) -> ASGIApp:
    return visit.api.relayed(_path(visit.request.query_params.get("name", "")))


@area.post("/files")
async def upload(visit: Visit) -> Response:
    file = visit.upload()
    name = f"{visit.field('folder').strip().rstrip('/')}/{file.filename}"
    headers = {"content-type": file.content_type or "application/octet-stream"}
    saved = (await visit.api.request("PUT", _path(name), body=chunks_of(file), headers=headers)).json
    return visit.done(url("files", prefix=f"{saved['name'].rpartition('/')[0]}/"), f"Saved {saved['name']}")


@area.post("/files/delete")
async def delete_file(visit: Visit) -> Response:
    await visit.api.send("DELETE", _path(visit.field("name")))
    return visit.done(url("files"), f"Deleted {visit.field('name')}")
