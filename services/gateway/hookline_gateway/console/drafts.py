"""A definition in the editor: its text read as `hookline apply` reads a file, and what is wrong on which line."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from hookline.language.documents import Node, UnreadableError, build_roots, yaml_tokens
from hookline.language.documents.nodes import TEMPLATE_LINE
from hookline.model.ids import is_name
from hookline.model.job import without_annotations
from hookline.model.limits import Limits
from hookline.model.values import JsonObject
from hookline.sharing.heavy import run_heavy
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
    text: str
    root: Node

    @property
    def written(self) -> JsonObject:
        return without_annotations(self.root.value)

    @property
    def name(self) -> str:
        return str(self.root.value["name"])

    def error(self, path: str, message: str) -> DraftError:
        return DraftError([self._finding("error", path, message)])

    @contextlib.contextmanager
    def faults_with_lines(self) -> Iterator[None]:
        """Turns the API's refusal of the draft into a DraftError, with the line of each fault."""
        try:
            yield
        except ProblemError as problem:
            if problem.status not in (409, 422) or isinstance(problem, EditConflictError):
                raise
            errors = [self._finding("error", path, message) for path, message in problem.faults]
            raise DraftError(errors or [Finding("error", None, str(problem))]) from None

    def warnings(self, answer: JsonObject) -> list[Finding]:
        return [self._finding("warning", each["path"], each["message"]) for each in answer.get("warnings", ())]

    def _finding(self, severity: Literal["error", "warning"], path: str, message: str) -> Finding:
        """A message that counts a template's own lines loses that number, where the editor's line takes its place."""
        line = self.root.line_of(path, message)
        is_placed = line != self.root.line_of(path)
        return Finding(severity, line, TEMPLATE_LINE.sub("", message, count=1) if is_placed else message, path)


async def read_draft(text: str, kind: str, limits: Limits) -> Draft:
    text = text.removeprefix("\ufeff")
    try:
        roots = await run_heavy(list, build_roots(yaml_tokens(text), limits))
    except UnreadableError as error:
        raise DraftError([Finding("error", error.line, str(error))]) from None
    if len(roots) > 1:
        message = f"the editor holds one {kind}; save several at once with hookline apply"
        raise DraftError([Finding("error", roots[1].line, message)])
    if not roots or not isinstance(roots[0].value, dict):
        raise DraftError([Finding("error", 1, f"write the {kind} as a mapping of its settings, starting with name")])
    draft = Draft(text, roots[0])
    if not isinstance(name := draft.written.get("name"), str) or not is_name(name):
        raise draft.error("name", "is required: text of at most 100 letters, digits, dashes, dots and underscores")
    return draft


async def check_job(visit: Visit) -> tuple[Draft, list[Finding]]:
    """The editor's job and its warnings, or a DraftError."""
    draft = await read_draft(visit.field("text"), "job", visit.settings)
    with draft.faults_with_lines():
        return draft, draft.warnings(await visit.api.send("POST", f"/hooks/{draft.name}/check", draft.written))


async def save_draft(visit: Visit, kind: str, path: str, draft: Draft, tests: str | None = None) -> JsonObject:
    """Saves the draft with its text. It never overwrites another definition of that name, or a newer version."""
    source = {"text": draft.text} | ({} if tests is None else {"tests": tests})

    def shown(each: JsonObject) -> str:
        return str(each["text"] if tests is None else f"{each['text'].rstrip()}\n--- # the tests\n{each['tests']}")

    path, is_new = f"{path}/{draft.name}/source", draft.name != visit.field("name")
    with draft.faults_with_lines():
        try:
            saved: JsonObject = (await save_as_opened(visit, kind, path, source, is_new=is_new, shown=shown)).json
        except NameTakenError:
            raise draft.error("name", f"another {kind} is called {draft.name!r}; choose another name") from None
    return saved


def saved_notice(visit: Visit, saved: JsonObject) -> str:
    name, version, opened = saved["name"], saved["version"], visit.field("name")
    if opened == name and str(version) == (visit.field("over") or visit.field("version")).partition("-")[0]:
        return f"Saved {name}. No setting has changed, so it is still version {version}"
    notice = f"Saved {name} as version {version}"
    return f"{notice}. It is a copy: {opened} is still there" if opened and opened != name else notice


def template_findings(answer: JsonObject) -> list[Finding]:
    """The warnings about a template file. Their line numbers are read from their messages."""
    messages = [warning["message"] for warning in answer["warnings"]]
    lines = [re.search(r"\bline ([0-9]+)", message) for message in messages]
    return [Finding("warning", line and int(line[1]), message) for line, message in zip(lines, messages, strict=True)]
