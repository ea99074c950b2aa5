"""Signing in with a key, and out."""

import re

from starlette.requests import Request
from starlette.responses import Response

from hookline_gateway.console.client import Client, ProblemError
from hookline_gateway.console.rendering import Page, redirect
from hookline_gateway.console.sessions import COOKIE, LIFETIME_S, set_cookie
from hookline_gateway.console.visits import Area, Visit, read_form

area = Area()

# A page under /admin. A segment of dots is refused, since a browser would follow it out of /admin.
_OWN_PAGE = re.compile(r"/admin(/(?!(\.|%2[eE])+([/?]|$))[\w.%-]+)*(\?[!-~]*)?", re.ASCII)
_SCOPES = ("admin", "read", "operator")


async def sign_in(request: Request) -> Response:
    onward = request.query_params.get("next", "")
    if request.method != "POST":
        return Page(request, "sign_in", onward=onward, refusal=None)
    try:
        key = str((await read_form(request, may_upload=False)).get("key", "")).strip()
        await _check_key(Client(request.app.state.api, key))
    except ProblemError as problem:
        return Page(request, "sign_in", problem.status, onward=onward, refusal=str(problem))
    response = redirect(request, onward if _OWN_PAGE.fullmatch(onward) else "/admin")
    set_cookie(request, response, COOKIE, request.app.state.sessions.seal(key), LIFETIME_S)
    return response


async def _check_key(api: Client) -> None:
    try:
        scope = (await api.get("/me"))["scope"]
    except ProblemError as problem:
        raise ProblemError(401, "this key is not known") if problem.status == 401 else problem from None
    if scope not in _SCOPES:
        raise ProblemError(403, f"this key's scope is {scope}, which is for programs; use an admin or a read key")


@area.post("/sign-out")
async def sign_out(visit: Visit) -> Response:
    response = redirect(visit.request, "/admin/sign-in")
    set_cookie(visit.request, response, COOKIE, "", 0)
    return response
