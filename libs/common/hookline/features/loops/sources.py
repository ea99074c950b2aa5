"""Where a loop's items come from."""

from collections.abc import AsyncIterator, Iterator
from typing import Self

from pydantic import Field, model_validator

from hookline.adapters.http.responses import is_response, why_no_items
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.features.calls.pages import Bookmark, Paging, fetch_pages
from hookline.features.calls.request_settings import RequestSettings
from hookline.features.loops.file_rows import file_rows
from hookline.features.records.action_settings import RecordQuery, permitted_entity
from hookline.features.records.store import Records
from hookline.features.rows.reading import Format
from hookline.language.templates import Rendered
from hookline.model.definition import Definition
from hookline.model.error_codes import ErrorCode
from hookline.model.fields import ActionName, Expression, Template
from hookline.model.levels import SOURCE_SETTINGS, Feature
from hookline.model.values import Json
from hookline.sharing.holding import page_by_page


class LoopSource(Definition):
    action: ActionName | None = None
    path: str | None = Field(default=None, description="Dotted, in the action's result or each page")
    template: Template | None = Field(default=None, description="The items are what it passes to `loopHelper.add`")
    body: str | None = Field(default=None, description="A dotted path in the event's data")
    site_data: str | None = None
    query: RecordQuery | None = None
    request: RequestSettings | None = Field(default=None, description="The first page of an API")
    next: Expression | None = None
    next_query: Expression | None = Field(default=None, description="Gives what to lay over the first page's `query`")
    next_json: Expression | None = Field(default=None, description="Gives what to lay over the first page's `json`")
    file: Template | None = Field(default=None, description="The name of a file, whose rows are the items")
    format: Format | None = Field(default=None, description="Of the file; by default, its extension says")
    sheet: Template | None = Field(default=None, description="The name of a workbook's sheet")
    header_row: int | None = Field(default=None, ge=1, description="Its number; by default it is looked for")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.require_one_of("action", "template", "body", "site_data", "query", "request", "file")
        if self.path is not None and self.action is None and self.request is None:
            raise ValueError("path goes with action or request; for the event's data, give the path as body")
        self.require_one_of("next", "next_query", "next_json", optional=True)
        if self._paging.expression is not None and self.request is None:
            raise ValueError(f"{self._paging.setting} goes with request")
        if self.next_json is not None and self.request and self.request.json_body is None:
            raise ValueError("next_json is laid over the request's json, so give the request one")
        if self.file is None and (self.format or self.header_row or self.sheet is not None):
            raise ValueError("format, sheet and header_row go with file")
        if self.sheet is not None and self.format not in (None, "xlsx"):
            raise ValueError("sheet goes with the format xlsx")
        return self

    @property
    def _paging(self) -> Paging:
        if self.next_query is not None:
            return Paging("next_query", self.next_query)
        return Paging("next", self.next) if self.next_json is None else Paging("next_json", self.next_json)

    def needs(self) -> Iterator[Feature]:
        if self.model_fields_set & {"next_query", "next_json", "file", "format", "sheet", "header_row"}:
            yield SOURCE_SETTINGS
        if self.request:
            yield from self.request.request_needs()

    async def pages(self, context: ActionContext, bookmark: Bookmark) -> AsyncIterator[Rendered[list[Json]]]:
        """The items, in pages. Only a `request` source uses `bookmark`, to go on from a page that failed."""
        if self.request is not None:
            async for number, (data, secret) in page_by_page(
                fetch_pages(context, self.request, self._paging, bookmark)
            ):
                yield Rendered(items_at(data, self.path or "", f"page {number:,}"), secret)
            return
        if self.file is not None:
            async for rows in file_rows(context, self.file, self.format, self.sheet, self.header_row):
                yield Rendered(rows, False)
            return
        if self.query is None:
            yield await self._items(context)
            return
        entity = await permitted_entity(context, "source.query.entity", self.query.entity, "retrieve")
        query = await self.query.bound(context, "source.query.")
        async for records in context.use(Records).scan(context.tenant, entity, query):
            yield Rendered([record.as_json() for record in records], False)

    async def _items(self, context: ActionContext) -> Rendered[list[Json]]:
        if self.template is not None:
            return await context.render.items("source.template", self.template)
        if self.action is not None:
            result, secret = context.result_of(self.action)
            if is_response(result) and (cause := why_no_items(result, context.limits)):
                raise ActionError(f"source: the response of {self.action!r} {cause}", code=ErrorCode.BAD_RESPONSE)
            data = result
            if isinstance(result, dict) and (own := [key for key in ("responseData", "records") if key in result]):
                data = result if own[0] == "records" and self.path else result[own[0]]
            return Rendered(items_at(data, self.path or "", f"the result of {self.action!r}"), secret)
        if self.site_data is not None:
            if (found := context.catalog.site_value(self.site_data)) is None:
                raise ActionError(f"source: there is no site data {self.site_data!r}", code=ErrorCode.NOT_FOUND)
            return Rendered(items_at(found.value, "", "site data"), found.secret)
        event = context.event
        data = context.catalog.reveal(event.payload, event.sealed)
        return Rendered(items_at(data, self.body or "", "the event's data"), event.sealed is not None)


def items_at(value: Json, path: str, origin: str) -> list[Json]:
    """The items at a dotted path: those of a list, none for null, and any other value as the only one."""
    keys = path.split(".") if path else []
    for depth, key in enumerate(keys):
        if value is None:
            break
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and len(key) < 10 and int(key) < len(value):
            value = value[int(key)]
        else:
            raise ActionError(f"source: {origin} has no key {'.'.join(keys[: depth + 1])!r}", code=ErrorCode.INVALID)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
