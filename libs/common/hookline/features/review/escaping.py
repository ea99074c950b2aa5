"""Finds rendered HTML or JSON that is placed where it is escaped again."""

import re
from collections.abc import Iterator, Mapping

from hookline.core.actions.render_template import RenderTemplate
from hookline.features.calls.message import MessageSettings
from hookline.features.files.create_file import CreateFile
from hookline.features.files.render_pdf import RenderPdf
from hookline.features.mail.send_email import SendEmail
from hookline.language.templates import Escape, escape_for, escape_for_file
from hookline.language.templates.usage import Access, Call, Role
from hookline.model.action import Action
from hookline.model.job import Job

_LOOKED_AT_CHARACTERS = 2_000
_MARKUP = re.compile(
    r"</[A-Za-z][\w:-]*>|<(?:br|hr|img|p|div|table|html|!doctype|\?xml)\b(?![^<>]*@)|/>", re.IGNORECASE
)
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*["{\[])')


def escape_of(action: Action | None, setting: str) -> Escape:
    """How the values that a setting places are escaped, as far as the definition tells."""
    match action, setting:
        case _, "json":
            return Escape.JSON
        case SendEmail(format="html"), "body" | "template_file":
            return Escape.HTML
        case RenderPdf(), "template" | "template_file":
            return Escape.HTML
        case MessageSettings(headers=headers), "body":
            return escape_for(next((value for name, value in headers.items() if name.lower() == "content-type"), None))
        case CreateFile() as file, "content" | "template_file" if escape_for_file(file.filename) is not Escape.NONE:
            return escape_for_file(file.filename)
        case CreateFile(template_file=str(name)) | RenderTemplate(template_file=str(name)), "template_file":
            return escape_for_file(name)
    return Escape.NONE


def escaped_again(access: Access, escape: Escape, job: Job, files: Mapping[str, str | None]) -> Iterator[str]:
    """Warns if `access` places rendered HTML or JSON. Plain text, and JSON inside a JSON string, do need escaping."""
    if not (access.role is Role.PLACED or (access.role is Role.PLACED_IN_QUOTES and escape is Escape.HTML)):
        return
    match access.name, access.steps:
        case "runData", ("get", Call((str(name),)), "content") if escape is not Escape.NONE:
            action = job.actions_by_name.get(name)
            if isinstance(action, RenderTemplate) and _language_of(action, files) is escape:
                yield _advice(action, escape)


def _language_of(action: RenderTemplate, files: Mapping[str, str | None]) -> Escape:
    text: str | None = action.template
    if (file := action.template_file) is not None:
        if (escape := escape_for_file(file)) is not Escape.NONE:
            return escape
        text = files.get(file.removeprefix("/"))
    start = (text or "")[:_LOOKED_AT_CHARACTERS]
    return Escape.JSON if _JSON_START.match(start) else Escape.HTML if _MARKUP.search(start) else Escape.NONE


def _advice(action: RenderTemplate, escape: Escape) -> str:
    language = escape.name
    message = f"the content of {action.name!r} is {language} already, and is escaped again here; add |safe"
    if escape_for_file(action.template_file or "") is escape:
        return message
    return f"{message}, and render it from a .{escape.value} template file, so that its own values are escaped"
