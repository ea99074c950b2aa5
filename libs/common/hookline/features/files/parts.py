"""What the two merges share: choosing their parts, and reading them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from hookline.core.actions.context import ActionContext
from hookline.core.actions.deadline import within_deadline
from hookline.core.actions.outcomes import ActionError
from hookline.core.streams.conditions import bound_criteria
from hookline.features.files import StoredFile
from hookline.features.files.files import Files
from hookline.features.files.named import find_named, read_file
from hookline.language.criteria import AllOf, Comparison, Criteria, Operator, check_dates, mismatch
from hookline.language.templates import Rendered
from hookline.model.conditions import WithCriteria
from hookline.model.error_codes import ErrorCode
from hookline.model.errors import LimitError
from hookline.model.fields import Template
from hookline.model.files import has_allowed_characters, natural_order
from hookline.model.slicing import giving_way
from hookline.sharing.heavy import run_heavy
from hookline.sharing.scans import Scans

MOST_PARTS = 100_000
FILES_AT_ONCE = 1_000

_DATE_FIELDS = frozenset({"expires_at"})
_AS_LIST = BeforeValidator(
    lambda names: [names] if isinstance(names, str) else names, json_schema_input_type=str | list[str]
)


class PartSettings(WithCriteria):
    files: Annotated[list[Template], _AS_LIST] | None = None

    @model_validator(mode="after")
    def _has_one_choice(self) -> Self:
        self.require_one_of("files", "criteria")
        return self

    async def parts(self, context: ActionContext) -> list[StoredFile]:
        if self.files is None:
            parts = await _matching(context, await bound_criteria(self, context.render, "criteria"))
        else:
            parts = await _named(context, self.files)
        if sum(part.size for part in parts) > context.limits.max_upload_bytes:
            raise context.limits.exceeded("max_upload_bytes", "the size of the files to merge")
        return parts


async def _named(context: ActionContext, written: Sequence[Template]) -> list[StoredFile]:
    names: list[Rendered[str]] = []
    for template in written:
        text = await context.render.text("files", template)
        names += [Rendered(name, text.secret) for line in text.value.split("\n") if (name := line.strip())]
    if not names:
        raise ActionError("files names no file", code=ErrorCode.INVALID)
    _check_count(len(names))
    return await find_named(context, "files", names)


async def _matching(context: ActionContext, criteria: Criteria) -> list[StoredFile]:
    check_dates(criteria, is_record=False, date_fields=_DATE_FIELDS)
    files, prefix = context.use(Files), _name_prefix(criteria)
    parts: list[StoredFile] = []
    after = ""
    with context.use(Scans).effort(context.tenant) as effort:
        while True:
            async with effort.step():
                if not (page := await files.after(context.tenant, prefix, after, FILES_AT_ONCE)):
                    break
                parts += await run_heavy(_those_that_match, page, criteria)
            _check_count(len(parts))
            effort.count(len(page))
            after = page[-1].name
    if not parts:
        hint = "; a name starts with /" if prefix and not prefix.startswith("/") else ""
        raise ActionError(f"no file matches the criteria{hint}", code=ErrorCode.NOT_FOUND)
    return await run_heavy(_in_natural_order, parts)


def _those_that_match(files: Sequence[StoredFile], criteria: Criteria) -> list[StoredFile]:
    return [file for file in giving_way(files) if mismatch(criteria, file.as_json(), date_fields=_DATE_FIELDS) is None]


def _in_natural_order(files: Sequence[StoredFile]) -> list[StoredFile]:
    places = {file.name: natural_order(file.name) for file in giving_way(files)}
    return sorted(files, key=lambda file: places[file.name])


def _name_prefix(criteria: Criteria) -> str:
    """What every matching name starts with, so that the tenant's other files need not be read."""
    match criteria:
        case Comparison("name", Operator.STARTS_WITH | Operator.EQ, str(prefix)) if has_allowed_characters(prefix):
            return prefix
        case AllOf(parts):
            return max(map(_name_prefix, parts), key=len, default="")
    return ""


def _check_count(count: int) -> None:
    if count > MOST_PARTS:
        raise LimitError(f"the number of files to merge is past the limit of {MOST_PARTS:,}")


async def read_parts(context: ActionContext, parts: Sequence[StoredFile]) -> AsyncIterator[bytes]:
    for part in parts:
        async for chunk in read_file(context, part):
            yield chunk


@asynccontextmanager
async def committed_and_timed(context: ActionContext) -> AsyncIterator[None]:
    """For slow work. Commits first, so that a crash repeats no earlier action, and enforces a synchronous deadline."""
    await context.commit()
    async with within_deadline(context):
        yield
