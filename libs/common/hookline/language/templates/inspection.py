"""What can be told about a template without running it, for the warnings on save."""

import re
from typing import NamedTuple

from jinja2 import nodes

from hookline.language.templates.compiler import EXPRESSION, PLAIN, Broken, Form, run_here_or_in_subprocess, translate
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.parsing import has_syntax
from hookline.language.templates.usage import Usage, usage_of
from hookline.model.limits import Limits

_SMARTY = re.compile(
    r"(?<![{$])\{(?:\$[A-Za-z_]|(?:if|foreach) !?\$|/(?:if|foreach|literal|block)\}"
    r"|(?:include|extends) file=|assign var=)"
)
_RAW_BLOCK = re.compile(r"\{%[-+]?\s*+raw\b.*?(?:endraw|\Z)", re.DOTALL)
_DEFAULT_LIMITS = Limits()


class Inspection(NamedTuple):
    fault: str | None = None
    """Why it does not compile, or looks like Smarty, and what to do."""
    usage: Usage = Usage()


def inspect_template(source: str, limits: Limits = _DEFAULT_LIMITS) -> Inspection:
    found = _inspect(source, PLAIN, limits) if has_syntax(source) else Inspection()
    meant_as_code = _RAW_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), source)
    if (smarty := _SMARTY.search(meant_as_code)) is None:
        return found
    line = meant_as_code.count("\n", 0, smarty.start()) + 1
    advice = (
        f"line {line}: this looks like Smarty, which is left as it is written; templates are Jinja,"
        " so write {{ x }} for {$x}, or put {% raw %} around text that is meant"
    )
    return found._replace(fault=f"{found.fault}; {advice}" if found.fault else advice)


def inspect_expression(source: str, limits: Limits = _DEFAULT_LIMITS) -> Inspection:
    return _inspect(source, EXPRESSION, limits)


def _inspect(source: str, form: Form, limits: Limits) -> Inspection:
    try:
        return run_here_or_in_subprocess(_inspect_here, source, form, limits)
    except RefusedError as error:
        return Inspection(f"{error}; shorten the template")


def _inspect_here(source: str, form: Form, limits: Limits) -> Inspection:
    usage = Usage()

    def read_tree(tree: nodes.Template) -> None:
        nonlocal usage
        usage = usage_of(tree, form is EXPRESSION)

    fault = None
    if isinstance(broken := translate(source, form, limits, read_tree), Broken):
        fault = f"line {broken.line}: {broken.reason.rstrip('.')} (correct it, or it will fail when it runs)"
    return Inspection(fault, usage)
