"""Renders settings: on the event loop while the work is small, and in a worker thread when it is not."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from hookline.language.templates import evaluation
from hookline.language.templates.compiler import PLAIN, TEXT_FORMS
from hookline.language.templates.data import exact_str
from hookline.language.templates.escaping import Escape
from hookline.language.templates.failures import explain
from hookline.language.templates.parsing import has_syntax
from hookline.language.templates.render import NeedsThreadError, Render, current
from hookline.language.templates.warnings import OnWarning
from hookline.model.limits import Limits
from hookline.model.values import Json
from hookline.sharing.heavy import run_heavy
from hookline.sharing.holding import hold, hold_result
from hookline.sharing.pacing import charge, pace

T = TypeVar("T")

_LEAST_RENDER_US = 5
_OUTPUT_COPIES = 3  # the output, and it encoded to be sent and to be logged


class Rendered(NamedTuple, Generic[T]):
    value: T
    secret: bool
    """The template read a secret, so the value may derive from one."""


class Renderer:
    """`names` are the templates' variables, and `files` the tenant's template files by path.

    In each method `setting` is the name that errors give. Every failure is a `TemplateError`.
    `on_warning` is called on the event loop, once a render has ended, even by failing.
    """

    __slots__ = ("_files", "_limits", "_names", "_on_warning")

    def __init__(
        self, names: Mapping[str, object], files: Mapping[str, str], limits: Limits, on_warning: OnWarning | None = None
    ) -> None:
        self._names = names
        self._files = files
        self._limits = limits
        self._on_warning = on_warning

    def reporting_to(self, on_warning: OnWarning) -> "Renderer":
        return Renderer(self._names, self._files, self._limits, on_warning)

    def with_names(self, names: Mapping[str, object]) -> "Renderer":
        """A renderer that sees only these names, and sends its warnings to the same place."""
        return Renderer(names, self._files, self._limits, self._on_warning)

    def also_seeing(self, names: Mapping[str, object]) -> "Renderer":
        return self.with_names({**self._names, **names})

    async def text(self, setting: str, source: str, escape: Escape = Escape.NONE) -> Rendered[str]:
        if not has_syntax(source):
            return Rendered(exact_str(source), False)
        return await self._run(setting, evaluation.text, source, PLAIN if escape is Escape.NONE else TEXT_FORMS[escape])

    async def line(self, setting: str, source: str) -> Rendered[str]:
        """Trimmed. A line break or NUL inside it fails."""
        if not has_syntax(source) and source.isprintable():
            return Rendered(source.strip(), False)
        return await self._run(setting, evaluation.line, source)

    async def url(self, setting: str, source: str) -> Rendered[str]:
        """Trimmed, with each value escaped for its part of the URL."""
        if not has_syntax(source):
            return Rendered(source.strip(), False)
        return await self._run(setting, evaluation.url, source)

    async def file(self, setting: str, name: str, escape: Escape | None = None) -> Rendered[str]:
        """One of the template files. With no `escape`, its extension decides."""
        return await self._run(setting, evaluation.file, name, escape)

    async def value(self, setting: str, value: Json) -> Rendered[Json]:
        """Renders a value setting.

        A string gives its value if it is one expression; otherwise it must render JSON text, or a `NotJsonError` is
        raised.
        """
        return await self._run(setting, evaluation.value, value)

    async def field(self, setting: str, value: Json) -> Rendered[Json]:
        """A value inside a value setting: a string is text, unless it is one expression."""
        return await self._run(setting, evaluation.field, value)

    async def expression(self, setting: str, source: str) -> Rendered[Json]:
        return await self._run(setting, evaluation.expression, source)

    async def is_true(self, setting: str, source: str) -> bool:
        return (await self._run(setting, evaluation.is_true, source)).value

    async def matches(self, setting: str, source: str) -> bool:
        """What the template last gave to `setMatching`; false if it never called it."""
        return (await self._run(setting, evaluation.matches, source)).value

    async def items(self, setting: str, source: str) -> Rendered[list[Json]]:
        """What the template gave to `loopHelper.add`."""
        return await self._run(setting, evaluation.items, source)

    async def _run(self, setting: str, evaluate: Callable[..., T], *args: object) -> Rendered[T]:
        await pace(_LEAST_RENDER_US)
        render = inline = Render(setting, self._names, self._files, self._limits, True)

        def in_thread() -> Awaitable[Rendered[T]]:
            nonlocal render
            render = Render(setting, self._names, self._files, self._limits, False)
            return run_heavy(_attempt, render, evaluate, args)

        try:
            try:
                rendered = _attempt(render, evaluate, args)
            except NeedsThreadError:
                rendered = None
            finally:
                charge(inline.inline_steps_spent)
            if rendered is None:
                return await hold_result(in_thread, lambda _: _OUTPUT_COPIES * render.output_bytes)
            await hold(_OUTPUT_COPIES * render.output_bytes)
            return rendered
        finally:
            if render.warnings and self._on_warning:
                for warning in render.warnings:
                    self._on_warning(warning._replace(quoted=None) if render.secret else warning)


def _attempt(render: Render, evaluate: Callable[..., T], args: tuple[Any, ...]) -> Rendered[T]:
    current.render = render
    try:
        return Rendered(evaluate(render, *args), render.secret)
    except NeedsThreadError:
        raise
    except Exception as error:
        failure = explain(error, render)
    finally:
        del current.render
    # Raised out here, so that it has no cause that could quote a secret in a logged traceback.
    raise failure
