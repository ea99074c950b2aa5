"""What each kind of setting does with its templates. These run on the event loop or in a worker thread alike."""

import re

from hookline.language.templates import compiler
from hookline.language.templates.compiled import Compiled
from hookline.language.templates.compiler import Form, load, load_file
from hookline.language.templates.data import OMIT, exact_str, size_of, to_plain, too_deep
from hookline.language.templates.errors import InvalidJsonError, RefusedError
from hookline.language.templates.escaping import Escape
from hookline.language.templates.exposed import Exposed, is_record
from hookline.language.templates.parsing import has_syntax
from hookline.language.templates.render import WALKED_ITEMS_PER_STEP, Render
from hookline.language.templates.urls import assemble_url
from hookline.model.values import Json, load_json

# All that `str.splitlines` breaks at, since mail libraries fold headers with it.
LINE_BREAK = re.compile("[\0\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def _pieces(render: Render, compiled: Compiled, names: object) -> list[str]:
    pieces = []
    room = render.max_bytes - render.output_bytes
    output = compiled.start(names)
    for piece in output:
        room -= len(piece)
        if room < 0:
            # Raised inside the template, so that the error has its line.
            output.throw(render.past("max_template_bytes", "the size in bytes of the output"))
        pieces.append(piece)
    return pieces


def _output(render: Render, compiled: Compiled, is_url: bool = False) -> str:
    pieces = _pieces(render, compiled, render.names)
    output = assemble_url(pieces) if is_url else "".join(pieces)
    render.emit(size_of(output))
    return output


def text(render: Render, source: str, form: Form) -> str:
    return _output(render, load(source, form), form is compiler.URL)


def line(render: Render, source: str) -> str:
    trimmed = (text(render, source, compiler.PLAIN) if has_syntax(source) else source).strip()
    if LINE_BREAK.search(trimmed):
        raise RefusedError("the value holds a line break or a NUL, but must be one line")
    return trimmed


def url(render: Render, source: str) -> str:
    return text(render, source, compiler.URL).strip()


def file(render: Render, name: str, escape: Escape | None) -> str:
    return _output(render, load_file(name, escape), escape is Escape.URL)


def _value_of(render: Render, compiled: Compiled) -> object:
    [value] = compiled.start(render.names)
    return value


def expression(render: Render, source: str) -> Json:
    return to_plain(_value_of(render, load(source, compiler.EXPRESSION)))


def is_true(render: Render, source: str) -> bool:
    return bool(_value_of(render, load(source, compiler.EXPRESSION)))


def field(render: Render, written: Json, depth: int = 0) -> Json:
    if isinstance(written, str):
        if not has_syntax(written):
            return exact_str(written)
        compiled = load(written, compiler.FIELD)
        if not compiled.is_value:
            return _output(render, compiled)
        given = _value_of(render, compiled)
        return given if given is OMIT and depth else to_plain(given, depth)
    if not isinstance(written, (dict, list)):
        return to_plain(written, depth)
    if depth >= render.limits.max_nesting:
        raise too_deep()
    render.spend(len(written) * 4 / WALKED_ITEMS_PER_STEP)
    # After a failure `render.setting` is left at the place that failed.
    setting = render.setting
    if isinstance(written, list):
        items = []
        for index, item in enumerate(written):
            render.setting = f"{setting}.{index}"
            if (rendered := field(render, item, depth + 1)) is not OMIT:
                items.append(rendered)
        return items
    fields = {}
    for key, item in written.items():
        render.setting = f"{setting}.{key}"
        name = text(render, key, compiler.PLAIN) if has_syntax(key) else exact_str(key)
        if name in fields:
            raise RefusedError("two keys of the mapping render the same")
        if (rendered := field(render, item, depth + 1)) is not OMIT:
            fields[name] = rendered
    return fields


def value(render: Render, written: Json) -> Json:
    if not isinstance(written, str):
        return field(render, written)
    if has_syntax(written):
        # Space around JSON means nothing, and a YAML block ends with a line break.
        compiled = load(written.strip(), compiler.DOCUMENT) if _is_tag(written) else load(written, compiler.JSON)
        if compiled.is_value:
            return to_plain(_value_of(render, compiled))
        written = _output(render, compiled)
        render.output_bytes = 0
    render.allocate(len(written))
    try:
        parsed = load_json(written)
    except ValueError as error:
        raise InvalidJsonError(f"the rendered text is not valid JSON: {error}") from None
    except RecursionError:
        raise too_deep() from None
    return to_plain(parsed)


def _is_tag(source: str) -> bool:
    trimmed = source.strip()
    return trimmed.startswith("{{") and trimmed.endswith("}}")


def matches(render: Render, source: str) -> bool:
    matching = False

    def set_matching(holds: object = True) -> None:
        nonlocal matching
        matching = bool(holds)

    render.names = {**render.names, "setMatching": set_matching}
    text(render, source, compiler.PLAIN)
    return matching


class _LoopHelper(Exposed):
    __slots__ = ("items",)
    exposed = {"add": "add"}

    def __init__(self) -> None:
        self.items: list[Json] = []

    def add(self, item: object) -> None:
        if is_record(item):
            raise RefusedError(
                "loopHelper.add cannot take a record; add its id or its data, or loop over the action that retrieved it"
            )
        self.items.append(to_plain(item))


def items(render: Render, source: str) -> list[Json]:
    helper = _LoopHelper()
    render.names = {**render.names, "loopHelper": helper}
    text(render, source, compiler.PLAIN)
    return helper.items
