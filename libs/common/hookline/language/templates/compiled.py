"""A compiled template. It holds nothing of any render, so all tenants and threads share it."""

from collections.abc import Callable, Generator, Mapping
from types import TracebackType
from typing import Any

from jinja2 import Environment
from jinja2.runtime import Context
from jinja2.utils import missing

from hookline.language.templates.access import Module
from hookline.language.templates.exposed import Secret
from hookline.language.templates.functions import FUNCTIONS
from hookline.language.templates.render import current, note_secret

_SELF = "__compiled__"


class _Context(Context):
    """Looks in the template's variables, the render's names and the functions in turn, so that none is copied."""

    def resolve_or_missing(self, key: str) -> Any:
        if key in self.vars:
            return self.vars[key]
        value = self.parent.get(key, missing)
        if type(value) is Secret:
            note_secret()
            return value.value
        return FUNCTIONS.get(key, missing) if value is missing else value


class Compiled:
    """Stands in for `jinja2.Template`, whose method names the generated code calls."""

    def __init__(
        self, environment: Environment, namespace: dict[str, Any], lines: list[tuple[int, int]], is_value: bool
    ) -> None:
        namespace[_SELF] = self
        self._environment = environment
        self._lines = lines
        self.is_value = is_value
        self.blocks = namespace["blocks"]
        self.root_render_func: Callable[[Context], Generator[Any]] = namespace["root"]

    def start(self, names: Any) -> Generator[Any]:
        """The pieces of its output or, if `is_value`, its one value."""
        return self.root_render_func(_Context(self._environment, names, None, self.blocks))

    def new_context(self, names: Any, shared: bool = True, local: Mapping[str, object] | None = None) -> Context:
        current.render.spend((len(names) + len(self.blocks)) / 16)
        if local:
            names = {**names, **{name: value for name, value in local.items() if value is not missing}}
        return _Context(self._environment, names, None, self.blocks)

    def make_module(self, names: Any, shared: bool = True, local: Mapping[str, object] | None = None) -> Module:
        context = self.new_context(names, shared, local)
        output = list(self.root_render_func(context))
        return Module(current.render.loaded[self], context.get_exported(), output)

    def _get_default_module(self, context: Context | None = None) -> Module:
        """Never cached, unlike Jinja's: a namespace in it would carry values from one tenant to the next."""
        return self.make_module(current.render.names)

    def line_of(self, python_line: int) -> int:
        return next((line for line, start in reversed(self._lines) if start <= python_line), 1)


def innermost_place(traceback: TracebackType | None) -> tuple[Compiled, int] | None:
    """The template that was running when an error was raised, and the line in it."""
    last = None
    while traceback is not None:
        if _SELF in traceback.tb_frame.f_globals:
            last = traceback
        traceback = traceback.tb_next
    if last is None:
        return None
    compiled: Compiled = last.tb_frame.f_globals[_SELF]
    return compiled, compiled.line_of(last.tb_lineno)
