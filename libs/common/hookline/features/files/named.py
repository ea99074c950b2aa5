"""Finds and reads the files that an action's settings name."""

from collections.abc import AsyncIterator, Sequence

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.features.files.files import Files
from hookline.features.files.reading import StoredFile
from hookline.language.templates import Rendered
from hookline.model.error_codes import ErrorCode, no_such
from hookline.model.errors import NotFoundError
from hookline.model.files import full_name
from hookline.model.masking import spellings


async def find_named(context: ActionContext, setting: str, given: Sequence[Rendered[str]]) -> list[StoredFile]:
    """In the order given. A name without a / is in the batch's folder."""
    context.secrets += spellings([name.value for name in given if name.secret])
    if not all(name.value.strip() for name in given):
        raise ActionError(f"{setting} names no file", code=ErrorCode.INVALID)
    names = [full_name(name.value, context.batch_id) for name in given]
    found = await context.use(Files).find(context.tenant, names)
    if missing := [name for name in names if name not in found]:
        others = f" (and {len(missing) - 1:,} more are missing)" if len(missing) > 1 else ""
        raise ActionError(f"there is no file {missing[0]}{others}", diagnosis=no_such("file"))
    return [found[name] for name in names]


async def read_file(context: ActionContext, file: StoredFile) -> AsyncIterator[bytes]:
    try:
        async for chunk in context.use(Files).read(file):
            yield chunk
    except NotFoundError:
        raise ActionError(
            f"the file {file.name} was deleted while it was being read", code=ErrorCode.NOT_FOUND
        ) from None
