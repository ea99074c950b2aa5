"""A definition in the editor: its text read as `hookline apply` reads a file, and what is wrong on which line."""

import asyncio
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from hookline.language.documents import Node, UnreadableError, build_roots, write_yaml, yaml_tokens
from hookline.model.ids import is_name
from hookline.model.job import without_annotations
from hookline.model.limits import Limits
from hookline.model.values import JsonObject
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.conditional_writes import EditConflictError, NameTakenError, save_as_opened
from hookline_gateway.console.visits import Visit


class Finding(NamedTuple):
    severity: Literal["error", "warning"]
    line: int | None
    message: str
    path: str = ""


class DraftError(Exception):
    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings[0].message)
        self.findings = findings


class Draft(NamedTuple):
    root: Node

    @property
    def written(self) -> JsonObject:
        return without_annotations(self.root.value)

    @property
    def name(self) -> str:
        return str(self.root.value["name"])

    def error(self, path: str, message: str) -> DraftError:
        return DraftError([Finding("error", self.root.line_of(path), message, path)])

    @contextlib.contextmanager
    def faults_with_lines(self) -> Iterator[None]:
        """Turns the API's refusal of the draft into a DraftError, with the line of each fault."""
        try:
            yield
        except ProblemError as problem:
            if problem.status not in (409, 422) or isinstance(problem, EditConflictError):
                raise
            errors = [Finding("error", self.root.line_of(path), message, path) for path, message in problem.faults]
            raise DraftError(errors or [Finding("error", None, str(problem))]) from None

    def warnings(self, answer: JsonObject) -> list[Finding]:
        return [
            Finding("warning", self.root.line_of(warning["path"]), warning["message"], warning["path"])
            for warning in answer.get("warnings", ())
        ]


async def read_draft(text: str, kind: str, limits: Limits) -> Draft:
    try:
        roots = await asyncio.to_thread(list, build_roots(yaml_tokens(text.removeprefix("\ufeff")), limits))
    except UnreadableError as error:
        raise DraftError([Finding("error", error.line, str(error))]) from None
    if len(roots) > 1:
        message = f"the editor holds one {kind}; save several at once with hookline apply"
        raise DraftError([Finding("error", roots[1].line, message)])
    if not roots or not isinstance(roots[0].value, dict):
        raise DraftError([Finding("error", 1, f"write the {kind} as a mapping of its settings, starting with name")])
    draft = Draft(roots[0])
    if not isinstance(name := draft.written.get("name"), str) or not is_name(name):
        raise draft.error("name", "is required: text of at most 100 letters, digits, dashes, dots and underscores")
    return draft


async def check_job(visit: Visit) -> tuple[Draft, list[Finding]]:
    """The editor's job and its warnings, or a DraftError."""
    draft = await read_draft(visit.field("text"), "job", visit.settings)
    with draft.faults_with_lines():
        return draft, draft.warnings(await visit.api.send("POST", f"/hooks/{draft.name}/check", draft.written))


async def save_draft(visit: Visit, kind: str, path: str) -> JsonObject:
    """Saves the editor's text. It never overwrites another definition of that name, or a newer version."""
    draft = await read_draft(visit.field("text"), kind, visit.settings)
    is_new = draft.name != visit.field("name")
    with draft.faults_with_lines():
        try:
            answer: JsonObject = await save_as_opened(visit, kind, f"{path}/{draft.name}", draft.written, is_new=is_new)
        except NameTakenError:
            raise draft.error("name", f"another {kind} is called {draft.name!r}; choose another name") from None
    return answer


def saved_notice(visit: Visit, saved: JsonObject) -> str:
    notice, opened = f"Saved {saved['name']} as version {saved['version']}", visit.field("name")
    return f"{notice}. It is a copy: {opened} is still there" if opened and opened != saved["name"] else notice


def as_text(kind: str, saved: JsonObject) -> str:
    """A saved definition as YAML for the editor, without the fields that the API adds."""
    settings = {name: value for name, value in without_annotations(saved).items() if value is not None}
    if settings.get("active") is True:
        del settings["active"]
    return write_yaml({"kind": kind, "name": settings["name"]} | settings)


def template_findings(answer: JsonObject) -> list[Finding]:
    """The warnings about a template file. Their line numbers are read from their messages."""
    messages = [warning["message"] for warning in answer["warnings"]]
    lines = [re.search(r"\bline ([0-9]+)", message) for message in messages]
    return [Finding("warning", line and int(line[1]), message) for line, message in zip(lines, messages, strict=True)]
