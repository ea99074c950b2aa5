"""Saves and deletes that fail if someone else changed the thing since the page was opened.

The page's form carries the ETag of what it showed, as `version`. A refusal offers a button that sends the form again,
with the ETag of what the user has then been shown as `over`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from hookline.model.ids import is_id
from hookline.model.values import Json, dump_json
from hookline_gateway.console.client import Answer, ProblemError, ignoring
from hookline_gateway.console.diffs import DiffLine, hunks_between
from hookline_gateway.console.rendering import run_in_thread
from hookline_gateway.console.visits import Visit

NOTHING = "nothing"  # as `over`: the thing has been deleted

Shown = Callable[[Json], str]


class Conflict(NamedTuple):
    over: str
    hunks: list[list[DiffLine]]  # from what is stored to what was sent


class EditConflictError(ProblemError):
    def __init__(self, detail: str, conflict: Conflict | None = None, changes_at: str | None = None) -> None:
        super().__init__(409, detail)
        self.conflict = conflict
        self.changes_at = changes_at  # the address of a page that shows what has changed


class NameTakenError(EditConflictError):
    pass


async def save_as_opened(
    visit: Visit, thing: str, path: str, body: Json, *, is_new: bool, shown: Shown | None = None, method: str = "PUT"
) -> Answer:
    """`body` is a document or, as text, a template.

    `shown` makes the text in which a conflict's difference is shown, of `body` and of what is stored.
    """

    async def save(expected: dict[str, str]) -> Answer:
        media_type, text = ("text/plain", body) if isinstance(body, str) else ("application/json", dump_json(body))
        headers = {"content-type": media_type, **expected}
        return await visit.api.request(method, path, body=text.encode(), headers=headers)

    opened = visit.field("over") or visit.field("version")
    with ignoring(412):
        return await save({"if-none-match": "*"} if is_new or opened == NOTHING else _if_match(opened))
    if (found := await _find(visit, path)) is None:
        raise deleted_meanwhile(thing)
    stored, newer = found.body.decode() if isinstance(body, str) else found.json, version_in(found)
    if _holds(stored, body):  # most likely this form's own save, whose answer was lost
        with ignoring(412):
            return await save(_if_match(newer))
    if is_new:
        name = path.split("/", 2)[2]
        raise NameTakenError(f"there is already a {thing} called {name!r:.200}; choose another name")
    hunks = await run_in_thread(visit.request, lambda: hunks_between(shown(stored), shown(body))) if shown else []
    raise EditConflictError(f"not saved: {_since(thing, visit.field('version'), newer)}", Conflict(newer, hunks))


def deleted_meanwhile(thing: str) -> ProblemError:
    return EditConflictError(f"not saved: someone has deleted the {thing} since you opened it", Conflict(NOTHING, []))


async def delete_as_opened(visit: Visit, thing: str, path: str, changes_at: str | None = None) -> Answer:
    opened = visit.field("version")
    with ignoring(412):
        return await visit.api.request("DELETE", path, headers=_if_match(opened) if opened else None)
    raise await changed_meanwhile(visit, thing, path, "deleted", changes_at)


async def changed_meanwhile(visit: Visit, thing: str, path: str, done: str, changes_at: str | None) -> ProblemError:
    """Why a button did nothing."""
    if (found := await _find(visit, path)) is None:
        return EditConflictError(f"someone has deleted the {thing} since you opened it")
    since = _since(thing, visit.field("version"), version_in(found))
    return EditConflictError(f"not {done}: {since}; reload the page, and decide again", changes_at=changes_at)


def version_in(answer: Answer) -> str:
    return answer.headers["etag"].strip('"')


def _if_match(version: str) -> dict[str, str]:
    if not re.fullmatch(r"[0-9a-f-]{0,80}", version):
        raise ProblemError(400, "the form's version cannot be read; copy what you typed, and reload the page")
    return {"if-match": f'"{version}"'}


async def _find(visit: Visit, path: str) -> Answer | None:
    with ignoring(404):
        return await visit.api.request("GET", path)
    return None


def _holds(stored: Json, body: Json) -> bool:
    if isinstance(body, str):
        return bool(stored == body)
    return dump_json({name: stored.get(name) for name in body}) == dump_json(body)


def _since(thing: str, opened: str, newer: str) -> str:
    """The ETag of a definition's text is its version, a dash and a digest. A tenant's is only a digest."""
    held, stored = opened.partition("-")[0], newer.partition("-")[0]
    if is_id(stored):
        return f"someone has changed the {thing} since you opened it"
    if held == stored:
        return f"someone has changed the comments, layout or tests of version {held} since you opened the {thing}"
    return f"someone has saved version {stored} since you opened the {thing}; this page holds version {held}"
