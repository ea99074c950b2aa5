"""A document of a file, which knows the line of each of its settings."""

from collections.abc import Sequence
from typing import NamedTuple

from hookline.language.documents import Node
from hookline.model.action import Notice
from hookline.model.errors import Fault
from hookline_cli.definitions.findings import Finding


class Document(NamedTuple):
    file: str
    root: Node
    yaml_lines: Sequence[str] = ()  # of the whole file

    def error(self, fault: Fault) -> Finding:
        return Finding("error", self.file, self.root.line_of(fault.path) or None, fault.message, fault.path)

    def warning(self, notice: Notice) -> Finding:
        path = notice.path if self.root.children else ""  # a template file has no settings
        line = self.root.line_of(path, notice.message) or None
        return Finding("warning", self.file, line, notice.message, path, notice.code)
