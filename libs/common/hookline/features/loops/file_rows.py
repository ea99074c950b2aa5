"""A loop's items from the rows of a file. A row that cannot be read fails the loop, before any element starts."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from hookline.adapters.http.bodies import media_type
from hookline.core.actions.context import ActionContext
from hookline.core.actions.deadline import within_deadline
from hookline.core.actions.outcomes import ActionError
from hookline.features.files.named import find_named, read_file
from hookline.features.rows import advice
from hookline.features.rows.csv_rows import CsvReader
from hookline.features.rows.notation import Notation
from hookline.features.rows.reading import Format, RowFile, check_file, format_of, open_rows, pieces
from hookline.features.rows.rows import Row
from hookline.model.error_codes import ErrorCode
from hookline.model.errors import MalformedError
from hookline.model.values import Json
from hookline.sharing.children import Children

_ADVICE = {
    advice.NAME_CHARSET: "upload it with its charset in the Content-Type, such as `; charset=windows-1252`",
    advice.SEND_AS_ARRAY: "for a JSON array, set format: json",
    advice.SEND_AS_NDJSON: "for one object on each line, set format: ndjson",
    advice.OR_DECLARE_COLUMNS: ", or give its number as source.header_row",
}


async def file_rows(
    context: ActionContext, name: str, chosen: Format | None, sheet: str | None, header_row: int | None
) -> AsyncIterator[list[Json]]:
    [file] = await find_named(context, "source.file", [await context.render.line("source.file", name)])
    if (kind := chosen or format_of(file.name)) is None:
        message = f"source: the name {file.name} does not say its format; set format to csv, xlsx, ndjson or json"
        raise ActionError(message, code=ErrorCode.INVALID)
    sheet = sheet and (await context.render.line("source.sheet", sheet)).value
    source = RowFile(
        context.tenant, read_file(context, file), kind, media_type(file.content_type), sheet or None, header_row
    )
    opening = open_rows(source, context.use(Children), context.limits, {}, Notation())
    await context.commit()  # so that a crash in this slow work repeats no earlier action
    try:
        async with AsyncExitStack() as stack:
            async with within_deadline(context):
                reader, other_sheets = await stack.enter_async_context(opening)
                count = await check_file(reader)
            if count > context.limits.max_elements:
                raise context.limits.exceeded("max_elements", "the number of elements")
            if other_sheets:
                unread = ", ".join(other_sheets)
                context.warn(
                    f"only the first sheet of {file.name} was read, not {unread:.200}; source.sheet chooses one"
                )
            header = reader.header if isinstance(reader, CsvReader) and header_row is None else None
            if header and header.rows_above:
                context.warn(
                    f"row {header.sheet_row} of {file.name} was taken as the header, and the rows above were skipped; "
                    "source.header_row says which row it is"
                )
            async for piece in pieces(reader.rows()):
                yield [_data_of(row) for row in piece]
    except MalformedError as error:
        message = str(error)
        for for_imports, for_loops in _ADVICE.items():
            message = message.replace(for_imports, for_loops)
        raise ActionError(f"source: {file.name}: {message}", code=ErrorCode.BAD_FILE) from None


def _data_of(row: Row) -> Json:
    if row.fault:
        raise MalformedError(f"{f'row {row.sheet_row}' if row.sheet_row else f'line {row.line}'}: {row.fault}")
    return row.data
