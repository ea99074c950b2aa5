"""Turns whatever a render raised into the error that its author reads."""

import re

from jinja2 import TemplateNotFound, UndefinedError

from hookline.language.templates.compiled import innermost_place
from hookline.language.templates.errors import (
    InvalidJsonError,
    NotJsonError,
    PastLimitError,
    RefusedError,
    SourceError,
    TemplateError,
)
from hookline.language.templates.render import Render
from hookline.model.error_codes import Diagnosis, ErrorCode

_MAX_REASON_CHARS = 400
_PYTHON_FUNCTION = re.compile(r"^[\w.<>]+\(\) (?=got |takes |missing )")
_KINDS: dict[type[Exception], str] = {
    TemplateNotFound: "a template file does not exist",
    UndefinedError: "a value is missing",
    TypeError: "a value is of the wrong type",
    ValueError: "a value is missing or not valid",
    ArithmeticError: "a calculation failed",
}


def explain(error: Exception, render: Render) -> TemplateError:
    file, line = None, None
    if isinstance(error, SourceError):
        file, line = error.file, error.line
    elif place := innermost_place(error.__traceback__):
        file, line = render.loaded.get(place[0]), place[1]
    where = ", ".join(filter(None, (render.setting, file, None if line is None else f"line {line}")))
    kind = NotJsonError if isinstance(error, InvalidJsonError) else TemplateError
    return kind(f"{where}: {_reason(error, render.secret)[:_MAX_REASON_CHARS]}", diagnosis=_diagnosis(error, line))


def _diagnosis(error: Exception, line: int | None) -> Diagnosis:
    if isinstance(error, PastLimitError):
        return error.diagnosis
    return Diagnosis(ErrorCode.TEMPLATE, None if line is None else f"a template failed at line {line}")


def _reason(error: Exception, secret: bool) -> str:
    if isinstance(error, RefusedError):
        return str(error)
    if isinstance(error, RecursionError):
        return "macros, includes or values are nested past the limit of depth"
    if secret:
        kind = next((words for cause, words in _KINDS.items() if isinstance(error, cause)), "the template failed")
        return f"{kind} (the details are not shown, because the template read a secret)"
    if isinstance(error, KeyError):
        return f"{error} is missing"
    if isinstance(error, TypeError):
        return _PYTHON_FUNCTION.sub("wrong arguments: the filter or function ", str(error)).replace("NoneType", "null")
    return str(error) or type(error).__name__
