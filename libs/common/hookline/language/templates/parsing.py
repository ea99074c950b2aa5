"""From a template's source to Jinja's syntax tree."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TOKEN_DATA, TOKEN_FLOAT, Lexer, Token, TokenStream
from jinja2.parser import Parser

from hookline.language.templates.errors import RefusedError, SourceError
from hookline.model.limits import Limits
from hookline.model.numbers import as_decimal, from_decimal, read_number
from hookline.model.slicing import give_way

_STEPS_PER_TOKEN = 10
# Up to these, no step of a compile keeps the GIL for more than about 20 ms.
_LIGHT_CHARS = 128 * 1024
_LIGHT_TOKENS = 2_000
_UNREAD_FLOAT = "unread float"  # a kind of token that Jinja leaves as text
_LINE_END = re.compile(r"\r\n|\r|\n")


class _VerbatimLexer(Lexer):
    def _normalize_newlines(self, value: str) -> str:
        return value


_environment = Environment(keep_trailing_newline=True)
_lexer = _VerbatimLexer(_environment)


def has_syntax(text: str) -> bool:
    """False for text that renders as itself."""
    return "{" in text and ("{{" in text or "{%" in text or "{#" in text)


def is_heavy(source: str, is_expression: bool) -> bool:
    """Whether compiling it could hold up the event loop."""
    if not _LIGHT_TOKENS < len(source) <= _LIGHT_CHARS:
        return len(source) > _LIGHT_CHARS
    tokens = _lexer.tokeniter(source, None, None, "variable" if is_expression else None)
    try:
        return next(islice(tokens, _LIGHT_TOKENS, None), None) is not None
    except TemplateSyntaxError:
        return False  # the compile stops there too


def parse_template(source: str, limits: Limits) -> nodes.Template:
    return _parser(source, limits, None).parse()


def parse_expression(source: str, limits: Limits) -> nodes.Template:
    """The tree of `{{ source }}`."""
    if source.lstrip().startswith(("{{", "{%")):
        raise SourceError("an expression is written without the braces around it", 1)
    parser = _parser(source, limits, "variable")
    expression = parser.parse_expression()
    if not parser.stream.eos:
        raise SourceError("there is more text after the end of the expression", parser.stream.current.lineno)
    return nodes.Template([nodes.Output([expression], lineno=1)], lineno=1)


def lone_expression(tree: nodes.Template) -> nodes.Expr | None:
    """The expression of a template that is exactly one `{{ expression }}`."""
    match tree.body:
        case [nodes.Output(nodes=[expression])] if not isinstance(expression, nodes.TemplateData):
            return expression
    return None


def _parser(source: str, limits: Limits, state: str | None) -> Parser:
    parser = Parser(_environment, "")
    parser.stream = TokenStream(map(_with_float_read, _lexer.wrap(_tokens(source, limits, state))), None, None)
    return parser


def _with_float_read(token: Token) -> Token:
    """A literal keeps the digits that a float would lose, so that it equals the same number in data."""
    if token.type != _UNREAD_FLOAT:
        return token
    number: Any = float(token.value)
    if math.isfinite(number):
        number = from_decimal(as_decimal(read_number(token.value)))
    return Token(token.lineno, TOKEN_FLOAT, number)


def _tokens(source: str, limits: Limits, state: str | None) -> Iterator[tuple[int, str, str]]:
    """Jinja's tokens, up to the limit, with the line ends of the source: Jinja would turn a CSV's CRLF into LF."""
    if len(source) > limits.max_template_bytes:
        raise RefusedError(str(limits.exceeded("max_template_bytes", "the size in bytes of the template")))
    line_ends = _LINE_END.findall(source) if "\r" in source else None
    for count, (line, kind, text) in enumerate(_lexer.tokeniter(source, None, None, state)):
        give_way()
        if count * _STEPS_PER_TOKEN > limits.max_template_steps:
            raise RefusedError(str(limits.exceeded("max_template_steps", "the number of steps to compile it")))
        if line_ends and kind == TOKEN_DATA:
            *lines, rest = text.split("\n")
            text = "".join(each + line_ends[line - 1 + offset] for offset, each in enumerate(lines)) + rest
        yield line, _UNREAD_FLOAT if kind == TOKEN_FLOAT else kind, text
