"""Compiles templates, keeps them in one bounded cache, and finds the files that they include."""

import marshal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from jinja2 import ChainableUndefined, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from hookline.language.templates.access import assignable, member
from hookline.language.templates.compiled import Compiled
from hookline.language.templates.data import SEQUENCES, exact_str, to_text
from hookline.language.templates.errors import RefusedError, SourceError
from hookline.language.templates.escaping import (
    Escape,
    escape_for_file,
    join_json_pieces,
    join_pieces,
    paid_text,
    place_in_html,
    place_in_json,
)
from hookline.language.templates.generation import Generator
from hookline.language.templates.jinja_builtins import TESTS, filters_for
from hookline.language.templates.operators import weighed
from hookline.language.templates.parsing import is_heavy, lone_expression, parse_expression, parse_template
from hookline.language.templates.render import current, spend
from hookline.language.templates.rewriting import Rewriter
from hookline.language.templates.site_keys import declare_site_keys, site_keys_of
from hookline.language.templates.subprocess_compile import run_in_subprocess
from hookline.language.templates.urls import join_url_pieces, place_in_url
from hookline.model.limits import MIB, Limits
from hookline.sharing.cache import FairCache
from hookline.sharing.serving import served_tenant

T = TypeVar("T")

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
        """Reads a filter's `attribute`. Plain data was paid for with the filter's input; a namespace's is paid here."""
        spend(0.5)
        found = member(obj, argument)
        return found if isinstance(obj, (dict, *SEQUENCES)) else weighed(found)

    getattr = getitem  # type: ignore[assignment]

    def get_template(self, name: Any, parent: Any = None, globals: Any = None) -> Any:
        """A file is escaped like the template that includes it or, if that has no escaping, by its extension."""
        choices = [paid_text(each) for each in (name if isinstance(name, SEQUENCES) else [name])]
        for choice in choices:
            spend(_INCLUDE_STEPS)
            if choice.removeprefix("/") in current.render.files:
                return load_file(choice, None if self.escape is Escape.NONE else self.escape)
        raise _not_found(" or ".join(choices))

    select_template = get_or_select_template = get_template  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    """How a source is compiled: as a template or an expression, and with which escaping."""

    name: str
    environment: _Environment
    parse: Callable[[str, Limits], nodes.Template] = parse_template
    keeps_type: Callable[[nodes.Expr], bool] = lambda expression: False
    """Whether a source that is only this expression gives its value instead of text."""

    def __reduce__(self) -> str:
        """Pickled by name, so that the compiling subprocess uses its own constant of this module."""
        return self.name


def _is_not_json_text(expression: nodes.Expr) -> bool:
    return not (isinstance(expression, nodes.Filter) and expression.name in _JSON_TEXT_FILTERS)


PLAIN = Form("PLAIN", _Environment(Escape.NONE, to_text, join_pieces))
JSON = Form("JSON", _Environment(Escape.JSON, place_in_json, join_json_pieces))
HTML = Form("HTML", _Environment(Escape.HTML, place_in_html, join_pieces))
URL = Form("URL", _Environment(Escape.URL, place_in_url, join_url_pieces))
TEXT_FORMS = {form.environment.escape: form for form in (PLAIN, JSON, HTML, URL)}
FIELD = Form("FIELD", PLAIN.environment, keeps_type=lambda expression: True)
DOCUMENT = Form("DOCUMENT", JSON.environment, keeps_type=_is_not_json_text)
EXPRESSION = Form("EXPRESSION", PLAIN.environment, parse_expression, keeps_type=lambda expression: True)


class Translation(NamedTuple):
    """A template as Python, in a form that can pass between processes."""

    code: bytes
    hooks: dict[str, Callable[..., object]]
    lines: list[tuple[int, int]]
    is_value: bool
    size_bytes: int  # about what it takes once loaded


class Broken(NamedTuple):
    """Why a template does not compile."""

    reason: str
    line: int


def translate(
    source: str, form: Form, limits: Limits, read_tree: Callable[[nodes.Template], None] | None = None
) -> Translation | Broken:
    """Compiles a source to Python code. `read_tree` is called with the syntax tree before it is rewritten."""
    environment = form.environment
    try:
        tree = form.parse(source, limits)
        if read_tree is not None:
            read_tree(tree)
        expression = lone_expression(tree)
        is_value = expression is not None and form.keeps_type(expression)
        rewriter = Rewriter(environment, environment.escape)
        generator = Generator(environment, None if is_value else environment.escape)
        site_keys = site_keys_of(tree, form is EXPRESSION) if "siteData" in source else {}
        tree = rewriter.visit(tree)
        if site_keys:
            rewriter.begin_with(tree, declare_site_keys, site_keys)
        generator.visit(tree)
        python = generator.python.getvalue()
        code = marshal.dumps(compile(python, "<template>", "exec"))
    except SourceError as error:
        return Broken(str(error), error.line)
    except TemplateSyntaxError as error:
        return Broken(error.message or "the syntax is not valid", error.lineno)
    except (RecursionError, MemoryError):
        # Not Broken, which is cached: the stack may have been deep because of the template that includes this.
        raise RefusedError("the template is past the limit of nesting that can be compiled") from None
    except SyntaxError as error:
        line = max((line for line, start in generator.debug_info if start <= (error.lineno or 0)), default=1)
        return Broken(f"the template cannot be compiled: {error.msg}", line)
    except ValueError as error:
        return Broken(f"the template cannot be compiled: {error}", 1)
    return Translation(code, rewriter.hooks, generator.debug_info, is_value, 2 * len(python))


def run_here_or_in_subprocess(work: Callable[[str, Form, Limits], T], source: str, form: Form, limits: Limits) -> T:
    """A heavy source is compiled in another process. One that is too large is refused here, at once."""
    if len(source) <= limits.max_template_bytes and is_heavy(source, form is EXPRESSION):
        return run_in_subprocess(work, source, form, limits)
    return work(source, form, limits)


def _link(translation: Translation, environment: _Environment) -> Compiled:
    placing = {"place": environment.place, "place_in_html": place_in_html, "to_text": to_text}
    namespace: dict[str, Any] = {"environment": environment, "assignable": assignable, **placing, **translation.hooks}
    exec(marshal.loads(translation.code), namespace)
    return Compiled(environment, namespace, translation.lines, translation.is_value)


_cache = FairCache[tuple[str, Form], Compiled | Broken](_CACHE_BYTES)


def load(source: str, form: Form, file: str | None = None) -> Compiled:
    outcome = _cache.get((source, form)) or _compile_into_cache(exact_str(source), form)
    if isinstance(outcome, Compiled):
        return outcome
    raise SourceError(*outcome, file)


def _compile_into_cache(source: str, form: Form) -> Compiled | Broken:
    """A failure is cached too, as its reason and line, since a broken template is run as often as a working one."""
    render = current.render
    if render.inline:
        render.spend(100 + 2 * len(source))
    outcome: Compiled | Broken
    if isinstance(translation := run_here_or_in_subprocess(translate, source, form, render.limits), Broken):
        outcome, size_bytes = translation, 0
    else:
        outcome, size_bytes = _link(translation, form.environment), translation.size_bytes
    _cache.put(served_tenant.get(), (source, form), outcome, _ENTRY_BYTES + len(source) + size_bytes)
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
