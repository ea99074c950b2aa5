"""Settings that are a list, or text with an entry on each line: addresses, and the names of attachments."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, shown
from hookline.features.mail.addresses import AddressError
from hookline.features.mail.recipients import Recipients
from hookline.language.templates import Rendered
from hookline.model.error_codes import ErrorCode
from hookline.model.fields import ValueSetting
from hookline.model.mail import Address
from hookline.model.values import Json


def _check_lines(written: Json) -> Json:
    if any(isinstance(item, dict | list | bool) for item in (written if isinstance(written, list) else [written])):
        raise ValueError("must be text or a list of texts (in YAML, put quotes around a value that starts with {{)")
    return written


Lines = Annotated[ValueSetting, AfterValidator(_check_lines)]  # a list, or text with one per line


async def render_lines(context: ActionContext, setting: str, written: Lines) -> list[Rendered[str]]:
    """A setting's entries, without blank ones. Text is split at line breaks; the items of a list are not."""
    lines = []
    for item in written if isinstance(written, list) else [written]:
        rendered = await context.render.field(setting, item)
        is_text = isinstance(rendered.value, str) and not isinstance(written, list)
        texts = rendered.value.splitlines() if is_text else _texts(setting, rendered.value)
        lines += [Rendered(text.strip(), rendered.secret) for text in texts if text.strip()]
    return lines


def _texts(setting: str, value: Json) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(setting, item)
    elif isinstance(value, dict | bool):
        raise ActionError(
            f"{setting} must be text or a list of texts, not a mapping or a boolean", code=ErrorCode.INVALID
        )
    elif value is not None:
        yield str(value)


async def resolve_addresses(
    context: ActionContext, setting: str, lines: list[Rendered[str]]
) -> list[Rendered[Address]]:
    async def resolve(line: Rendered[str]) -> Rendered[Address]:
        try:
            return Rendered(await context.use(Recipients).resolve(context.tenant, line.value), line.secret)
        except AddressError as error:
            cause = "" if line.secret else f": {error}"  # it may quote a part
            raise ActionError(
                f"{setting}: {shown(line)!r:.300} is not a valid address{cause}", diagnosis=AddressError.diagnosis
            ) from None

    return [await resolve(line) for line in lines]
