"""Compiles templates, keeps them in one bounded cache, and finds the files that they include."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jinja2 import ChainableUndefined, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from hookline.model.limits import MIB, Limits
from hookline.templates.access import assignable, member
from hookline.templates.compiled import Compiled
from hookline.templates.data import SEQUENCES, exact_str, to_text
from hookline.templates.errors import RefusedError, SourceError
from hookline.templates.escaping import (
    Escape,
    escape_for_file,
    join_json_pieces,
    join_pieces,
    paid_text,
    place_in_html,
    place_in_json,
)
from hookline.templates.generation import Generator
from hookline.templates.operators import weighed
from hookline.templates.parsing import lone_expression, parse_expression, parse_template
from hookline.templates.render import current, spend
from hookline.templates.rewriting import Rewriter
from hookline.templates.stock import TESTS, filters_for
from hookline.templates.urls import join_url_pieces, place_in_url

_CACHE_BYTES = 64 * MIB
_ENTRY_BYTES = 4096
_INCLUDE_STEPS = 4
_JSON_TEXT_FILTERS = frozenset({"json_encode", "safe", "tojson"})


class _Environment(ImmutableSandboxedEnvironment):
    """What generated code and Jinja's filters call back into. There is one for each way of escaping."""

    def __init__(self, escape: Escape, place: Callable[[object], str], join: Callable[..., str]) -> None:
        super().__init__(autoescape=escape is Escape.HTML, undefined=ChainableUndefined, optimized=False)
        self.escape = escape
        self.place = place
        self.concat = join  # type: ignore[method-assign]
        self.filters = filters_for(escape)
        self.tests = TESTS  # type: ignore[assignment]

    def getitem(self, obj: Any, argument: Any) -> Any:
        """A filter's `attribute`. Data was weighed with the filter's input, but not what a namespace holds."""
        spend(0.5)
        found = member(obj, argument)
        return found if isinstance(obj, (dict, *SEQUENCES)) else weighed(found)

    getattr = getitem  # type: ignore[assignment]

    def get_template(self, name: Any, parent: Any = None, globals: Any = None) -> Any:
        """A file is escaped as the template that includes it; or, where that one is not, by its own name."""
        choices = [paid_text(each) for each in (name if isinstance(name, SEQUENCES) else [name])]
        for choice in choices:
            spend(_INCLUDE_STEPS)
            if choice.removeprefix("/") in current.render.files:
                return load_file(choice, None if self.escape is Escape.NONE else self.escape)
        raise _not_found(" or ".join(choices))

    select_template = get_or_select_template = get_template  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    """One way to read a source."""

    environment: _Environment
    parse: Callable[[str, Limits], nodes.Template] = parse_template
    keeps_type: Callable[[nodes.Expr], bool] = lambda expression: False
    """Whether a source that is only this expression gives its value instead of text."""


def _is_not_json_text(expression: nodes.Expr) -> bool:
    return not (isinstance(expression, nodes.Filter) and expression.name in _JSON_TEXT_FILTERS)


PLAIN = Form(_Environment(Escape.NONE, to_text, join_pieces))
JSON = Form(_Environment(Escape.JSON, place_in_json, join_json_pieces))
HTML = Form(_Environment(Escape.HTML, place_in_html, join_pieces))
URL = Form(_Environment(Escape.URL, place_in_url, join_url_pieces))
TEXT_FORMS = {form.environment.escape: form for form in (PLAIN, JSON, HTML, URL)}
FIELD = Form(PLAIN.environment, keeps_type=lambda expression: True)
DOCUMENT = Form(JSON.environment, keeps_type=_is_not_json_text)
EXPRESSION = Form(PLAIN.environment, parse_expression, keeps_type=lambda expression: True)


def compile_source(
    source: str, form: Form, limits: Limits, read_tree: Callable[[nodes.Template], None] | None = None
) -> tuple[Compiled, int]:
    """The template, and about how many bytes it takes. `read_tree` sees the tree as it was written."""
    environment = form.environment
    try:
        tree = form.parse(source, limits)
        if read_tree is not None:
            read_tree(tree)
        expression = lone_expression(tree)
        is_value = expression is not None and form.keeps_type(expression)
        rewriter = Rewriter(environment, environment.escape)
        generator = Generator(environment, None if is_value else environment.escape)
        generator.visit(rewriter.visit(tree))
        python = generator.python.getvalue()
        code = compile(python, "<template>", "exec")
    except TemplateSyntaxError as error:
        raise SourceError(error.message or "the syntax is not valid", error.lineno) from None
    except (RecursionError, MemoryError):
        # Not a SourceError, which is cached: the stack may have been deep because of the template that includes this.
        raise RefusedError("the template is past the limit of nesting that can be compiled") from None
    except SyntaxError as error:
        line = max((line for line, start in generator.debug_info if start <= (error.lineno or 0)), default=1)
        raise SourceError(f"the template cannot be compiled: {error.msg}", line) from None
    except ValueError as error:
        raise SourceError(f"the template cannot be compiled: {error}", 1) from None
    placing = {"place": environment.place, "place_in_html": place_in_html, "to_text": to_text}
    namespace: dict[str, Any] = {"environment": environment, "assignable": assignable, **placing, **rewriter.hooks}
    exec(code, namespace)
    return Compiled(environment, namespace, generator.debug_info, is_value), 2 * len(python)


class _Cache:
    """Drops its oldest entries first, so that a hit is one look-up with no lock and no reordering."""

    def __init__(self, max_bytes: int) -> None:
        self.entries: dict[tuple[str, Form], tuple[Compiled | tuple[str, int], int]] = {}
        self._free_bytes = max_bytes
        self._lock = threading.Lock()

    def add(self, key: tuple[str, Form], outcome: Compiled | tuple[str, int], size_bytes: int) -> None:
        with self._lock:
            if key in self.entries:
                return
            self.entries[key] = outcome, size_bytes
            self._free_bytes -= size_bytes
            while self._free_bytes < 0 and len(self.entries) > 1:
                self._free_bytes += self.entries.pop(next(iter(self.entries)))[1]


_cache = _Cache(_CACHE_BYTES)


def load(source: str, form: Form, file: str | None = None) -> Compiled:
    entry = _cache.entries.get((source, form))
    outcome = entry[0] if entry else _compile_into_cache(exact_str(source), form)
    if isinstance(outcome, Compiled):
        return outcome
    raise SourceError(*outcome, file)


def _compile_into_cache(source: str, form: Form) -> Compiled | tuple[str, int]:
    """A broken template is kept too, as its reason and line: it is run as often as a sound one."""
    render = current.render
    if render.inline:
        render.spend(100 + 2 * len(source))
    outcome: Compiled | tuple[str, int]
    try:
        outcome, size_bytes = compile_source(source, form, render.limits)
    except SourceError as error:
        outcome, size_bytes = (str(error), error.line), 0
    _cache.add((source, form), outcome, _ENTRY_BYTES + len(source) + size_bytes)
    return outcome


def load_file(name: str, escape: Escape | None) -> Compiled:
    render = current.render
    path = name.removeprefix("/")
    if path not in render.files:
        raise _not_found(name)
    compiled = load(render.files[path], TEXT_FORMS[escape or escape_for_file(path)], path)
    render.loaded[compiled] = path
    return compiled


def _not_found(name: str) -> TemplateNotFound:
    return TemplateNotFound(name, f"there is no template file {name[:200]!r}")
