"""Inspects the templates that one review comes across, each once, and within a budget."""

from collections.abc import Mapping
from typing import NamedTuple

from hookline.language.templates import Inspection, has_syntax, inspect_expression, inspect_template
from hookline.language.templates.parsing import is_heavy
from hookline.model.slicing import give_way

# In characters of source. Compiling is what takes time, and a heavy source also starts a process.
_BUDGET = 1024 * 1024
_COST_OF_A_LOOK = 16
_COST_OF_A_COMPILE = 128
_COST_OF_A_PROCESS = 64 * 1024
_CHARACTERS_SCANNED_FOR_ONE = 64


class BudgetSpentError(Exception):
    pass


class InspectedTemplate(NamedTuple):
    file: str | None  # None for a setting's own text
    found: Inspection


class TemplateTree(NamedTuple):
    """A template, and the files that it includes, extends or imports, at any depth."""

    sources: list[InspectedTemplate]
    is_whole: bool  # False if a file is missing, broken or chosen at run time, and so may define more names

    @property
    def defined(self) -> set[str]:
        return {name for source in self.sources for name in source.found.usage.defined}


class Inspector:
    def __init__(self, files: Mapping[str, str | None]) -> None:
        self._files = files
        self._inspected: dict[tuple[str, bool], Inspection] = {}
        self._left = _BUDGET

    def inspect(self, text: str, is_expression: bool = False) -> Inspection:
        give_way()
        if self._left < 0:  # checked before spending, so that one template of any size is inspected
            raise BudgetSpentError
        if (found := self._inspected.get((text, is_expression))) is None:
            if is_expression or has_syntax(text):
                self._left -= _COST_OF_A_COMPILE + len(text)
                self._left -= _COST_OF_A_PROCESS if is_heavy(text, is_expression) else 0
            else:
                self._left -= len(text) // _CHARACTERS_SCANNED_FOR_ONE
            found = inspect_expression(text) if is_expression else inspect_template(text)
            self._inspected[text, is_expression] = found
        usage = found.usage
        parts = usage.accesses, usage.defined, usage.dates, usage.files, usage.optional_files
        self._left -= _COST_OF_A_LOOK + sum(map(len, parts))
        return found

    def tree_of_text(self, text: str, is_expression: bool) -> TemplateTree:
        return self._tree(InspectedTemplate(None, self.inspect(text, is_expression)))

    def tree_of_file(self, name: str) -> TemplateTree:
        text = self._files.get(name)
        return (
            TemplateTree([], is_whole=False)
            if text is None
            else self._tree(InspectedTemplate(name, self.inspect(text)))
        )

    def _tree(self, first: InspectedTemplate) -> TemplateTree:
        sources, seen, is_whole = [first], {first.file}, True
        for _, (fault, usage) in sources:
            is_whole &= not (fault or usage.has_unknown_parent)
            for name in sorted((usage.files | usage.optional_files) - seen):
                seen.add(name)
                if (text := self._files.get(name)) is not None:
                    sources.append(InspectedTemplate(name, self.inspect(text)))
                elif name in usage.files:
                    is_whole = False
        return TemplateTree(sources, is_whole)
