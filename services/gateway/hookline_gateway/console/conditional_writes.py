"""Saves and deletes that fail if someone else changed the thing since the page was opened.

The page's form carries the `version` that it showed.
"""

from hookline.model.values import Json, dump_json
from hookline_gateway.console.client import Answer, ProblemError, ignoring
from hookline_gateway.console.visits import Visit


class EditConflictError(ProblemError):
    def __init__(self, detail: str) -> None:
        super().__init__(409, detail)


class NameTakenError(EditConflictError):
    pass


async def save_as_opened(visit: Visit, thing: str, path: str, body: Json, *, is_new: bool) -> Json:
    """`body` is a document or, as text, a template."""
    media_type, text = ("text/plain", body) if isinstance(body, str) else ("application/json", dump_json(body))
    expected = {"if-none-match": "*"} if is_new else _opened(visit)
    with ignoring(412):
        headers = {"content-type": media_type, **expected}
        return (await visit.api.request("PUT", path, body=text.encode(), headers=headers)).json
    if is_new:
        name = path.split("/", 2)[2]
        raise NameTakenError(f"there is already a {thing} called {name!r:.200}; choose another name")
    raise await _edit_conflict(visit, thing, path, "open it in another tab, and make your changes there")


async def delete_as_opened(visit: Visit, thing: str, path: str) -> Answer:
    with ignoring(412):
        return await visit.api.request("DELETE", path, headers=_opened(visit) if visit.field("version") else None)
    raise await _edit_conflict(visit, thing, path, "reload the page, and see whether it should still go")


def version_in(answer: Answer) -> str:
    return answer.headers["etag"].strip('"')


def _opened(visit: Visit) -> dict[str, str]:
    return {"if-match": f'"{visit.number("version", 0)}"'}


async def _edit_conflict(visit: Visit, thing: str, path: str, advice: str) -> EditConflictError:
    with ignoring(404):
        version = version_in(await visit.api.request("GET", path))
        return EditConflictError(f"someone has saved version {version} since you opened the {thing}; {advice}")
    return EditConflictError(f"someone has deleted the {thing} since you opened it; copy your text into a new one")
