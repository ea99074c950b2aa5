"""Dead letters, for the operator."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from hookline.core.runtime import Runtime
from hookline.core.worker.dead_letters import LetterRow, count_dead_letters, newest_letters, oldest_letter_ids
from hookline.model.errors import HooklineError, MalformedError, NotFoundError, UnavailableError
from hookline.model.times import format_time
from hookline.model.values import JsonObject
from hookline_gateway.api.batches.bulk_changes import Skipped
from hookline_gateway.api.batches.bulk_paging import (
    BulkCursor,
    Progress,
    count_reply,
    page_reply,
    refuse_body,
    refuse_stray_parameters,
)
from hookline_gateway.api.batches.dead_letters import discard, letter_row, open_letter, redrive
from hookline_gateway.api.callers.access import Operator
from hookline_gateway.api.protocol.exchange import DEFAULT_LIMIT, Cursor, Limit, page, reply

router = APIRouter(tags=["dead letters"])

_ABOUT = ("partition", "offset", "reason")
_CONTENT = ("key_base64", "value_base64", "headers_base64")


class LetterQuery(BaseModel):
    topic: str | None = Field(default=None, pattern=r"^[A-Za-z0-9._-]{1,249}$")


class Listing(LetterQuery):
    limit: Limit = DEFAULT_LIMIT
    cursor: Cursor = ""


class BulkPage(LetterQuery):
    limit: Limit = 100
    cursor: BulkCursor = ""


async def _view(runtime: Runtime, row: LetterRow, fields: tuple[str, ...]) -> JsonObject:
    known = {"id": row.id, "at": format_time(row.at), "topic": row.topic, "tenant": row.tenant}
    try:
        letter = await open_letter(runtime, row)
    except (NotFoundError, MalformedError) as error:  # it is still listed, so that it can be discarded
        return known | dict.fromkeys(fields) | {"reason": f"the letter itself cannot be read: {error}"}
    return known | {name: getattr(letter, name) for name in fields}


@router.get("/dead-letters")
async def list_dead_letters(runtime: Operator, query: Annotated[Listing, Query()]) -> Response:
    """Newest first, without their content."""
    rows = await newest_letters(runtime.database, query.topic, query.cursor, query.limit + 1)
    views = [await _view(runtime, row, _ABOUT) for row in rows]
    return page(views, query.limit, lambda view: view, lambda view: view["id"])


@router.get("/dead-letters/{letter}")
async def get_dead_letter(runtime: Operator, letter: str) -> Response:
    return reply(await _view(runtime, await letter_row(runtime, letter), _ABOUT + _CONTENT))


@router.delete("/dead-letters/{letter}", status_code=204)
async def discard_dead_letter(runtime: Operator, letter: str) -> Response:
    await discard(runtime, letter)
    return Response(status_code=204)


@router.post("/dead-letters/{letter}/redrive", status_code=202)
async def redrive_dead_letter(runtime: Operator, letter: str) -> Response:
    """Removes the letter and sends its message again, as one step."""
    await redrive(runtime, letter)
    return reply({"id": letter}, 202)


@router.get("/bulk/redrive")
@router.get("/bulk/discard")
async def count_letters(runtime: Operator, query: Annotated[LetterQuery, Query()], request: Request) -> Response:
    """How many dead letters fit. Changes nothing. With `next` as its cursor, a POST leaves later ones alone."""
    refuse_stray_parameters(request, query)
    now_ms = runtime.clock.now_ms()
    return count_reply(await count_dead_letters(runtime.database, query.topic), now_ms)


@router.post("/bulk/redrive")
async def redrive_page(runtime: Operator, query: Annotated[BulkPage, Query()], request: Request) -> Response:
    """Re-drives one page of dead letters, oldest first. Repeat it with `next`."""
    return await _change(runtime, query, request, redrive)


@router.post("/bulk/discard")
async def discard_page(runtime: Operator, query: Annotated[BulkPage, Query()], request: Request) -> Response:
    """Discards one page of dead letters, oldest first. Repeat it with `next`."""
    return await _change(runtime, query, request, discard)


async def _change(
    runtime: Runtime, query: BulkPage, request: Request, change: Callable[[Runtime, str], Awaitable[None]]
) -> Response:
    refuse_stray_parameters(request, query)
    await refuse_body(request)
    as_of_ms, after = Progress.of(query.cursor, runtime.clock.now_ms())
    found = await oldest_letter_ids(runtime.database, query.topic, as_of_ms, after, query.limit + 1)
    letters, skipped = found[: query.limit], []
    for letter in letters:  # one by one: they keep their order, and only one is in memory
        try:
            await change(runtime, letter)
        except UnavailableError:
            raise
        except HooklineError as error:
            skipped.append(Skipped(letter, str(error)))
    return page_reply(len(letters) - len(skipped), skipped, as_of_ms, letters[-1] if found != letters else None)
