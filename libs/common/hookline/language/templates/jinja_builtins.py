"""Jinja's own filters and tests, wrapped to charge the render's budget and to show values as `{{ }}` does.

Only what is listed here exists, so a filter that a later Jinja adds cannot run unmetered.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any

from jinja2 import Environment, Undefined, pass_environment, pass_eval_context
from jinja2.filters import FILTERS, do_replace, make_attrgetter, sync_do_join
from jinja2.nodes import EvalContext
from jinja2.tests import TESTS as JINJA_TESTS
from markupsafe import Markup

from hookline.language.templates import operators, sorting
from hookline.language.templates.access import member
from hookline.language.templates.data import SEQUENCES, checked, is_missing, to_json, to_text
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.escaping import Escape, JsonText, paid_text
from hookline.language.templates.exposed import Unplaceable
from hookline.language.templates.filters import OWN_FILTERS
from hookline.language.templates.functions import clock_and_random
from hookline.language.templates.numbers import rounded, to_float, to_int
from hookline.language.templates.operators import weighed
from hookline.language.templates.render import (
    BYTES_PER_ITEM,
    COPIED_CHARS_PER_STEP,
    PARSED_CHARS_PER_STEP,
    current,
    spend,
)
from hookline.language.templates.strings import (
    items_of,
    pay_for_replace,
    pay_for_search,
    pay_for_width,
    percent_format,
    texts_to_join,
)
from hookline.language.templates.urls import UrlText, percent_encode

Function = Callable[..., Any]

_LONG_WORD = re.compile(r"\S{64,}")
_SCRIPT_SAFE = {ord(char): f"\\u{ord(char):04x}" for char in "<>&'"}
_FITTING: dict[Escape, type[str]] = {Escape.NONE: str, Escape.JSON: JsonText, Escape.HTML: Markup, Escape.URL: UrlText}


def _metered(function: Function, prepare: Function | None = None, pay: Function | None = None) -> Function:
    """Wraps a filter or a test.

    `prepare` converts the filtered value and pays for it. `pay` is called with the filter's own arguments, and pays for
    the work ahead.
    """
    passed = getattr(function, "jinja_pass_arg", None)
    subject = 0 if passed is None else 1

    def metered(*args: Any, **kwargs: Any) -> object:
        spend(1)
        if prepare is not None:
            args = (*args[:subject], prepare(args[subject]), *args[subject + 1 :])
        if pay is not None:
            pay(*args[subject:], **kwargs)
        result = function(*args, **kwargs)
        if isinstance(result, str):
            return result if result is args[subject] else checked(result)
        return list(result) if isinstance(result, Iterator) else result

    if passed is not None:
        vars(metered)["jinja_pass_arg"] = passed
    return metered


def _parsed_text(value: object) -> str:
    text = paid_text(value)
    spend(len(text) / PARSED_CHARS_PER_STEP)
    return text


def _compared_items(value: object) -> list[object]:
    items = weighed(items_of(value))
    spend(len(items))
    return items


def _mapping(value: object) -> Mapping[object, object]:
    if is_missing(value):
        return {}
    if not isinstance(value, Mapping):
        raise RefusedError("the value is not a mapping")
    spend(len(value) / 4)
    return value


def _scalar(value: object) -> object:
    return None if isinstance(value, Undefined) else _parsed_text(value) if isinstance(value, str) else value


def _number(value: object) -> object:
    if isinstance(value, str):
        raise RefusedError("the value is text, not a number; convert it with |int or |float")
    return operators.bounded(value)


def _pay_for_indent(text: str, width: int | str = 4, first: bool = False, blank: bool = False) -> None:
    size = len(width) if isinstance(width, str) else max(width, 0)
    current.render.allocate(len(text) + size * (len(text.splitlines()) + 1))


def _pay_for_wordwrap(
    text: str,
    width: int = 79,
    break_long_words: bool = True,
    wrapstring: str | None = None,
    break_on_hyphens: bool = True,
) -> None:
    lines = 2 * len(text) // max(width, 1) + len(text.splitlines())
    current.render.fit(len(text) + lines * len(wrapstring or "\n"))
    # A long run of letters or of spaces is copied again for each line that it is broken into.
    runs = re.findall(r"\S{64,}|\s{64,}", text)
    spend(lines + sum(len(run) ** 2 for run in runs) / max(width, 1) / COPIED_CHARS_PER_STEP)


def _pay_for_urlize(text: str, *args: object, **kwargs: object) -> None:
    words = len(text.split())
    options = to_json([args, kwargs])
    current.render.allocate(len(text) + words * len(options))
    # Its patterns backtrack within a word, and each extra scheme is tried on each word.
    spend(words * (2 + options.count(",") / 8) + sum(len(word) ** 2 for word in _LONG_WORD.findall(text)) / 64)


def _pay_for_batch(items: list[object], linecount: int, fill_with: object = None) -> None:
    if fill_with is not None:
        current.render.allocate(max(linecount, 0) * BYTES_PER_ITEM)


def _pay_for_slice(items: list[object], slices: int, fill_with: object = None) -> None:
    spend(max(slices, 0))


def _pay_for_round(value: object, precision: int = 0, method: str = "common") -> None:
    weighed(method)
    operators.power(10, abs(precision))


def _pay_for_attribute(items: list[object], *args: object, **kwargs: object) -> None:
    """An attribute is a path, which the filter first splits into its parts."""
    for argument in (*args, *kwargs.values()):
        if isinstance(argument, str):
            _parsed_text(argument)
        else:
            weighed(argument)


@pass_eval_context
def _replace(eval_ctx: EvalContext, text: str, old: object, new: object, count: int | None = None) -> str:
    old, new = to_text(old), to_text(new)
    if eval_ctx.autoescape and any(isinstance(part, Markup) for part in (text, old, new)):
        text, new = Markup.escape(text), Markup.escape(new)
    pay_for_replace(text, old, new, count)
    return do_replace(eval_ctx, text, old, new, count)


def _picked(environment: Environment, items: object, attribute: str | int | None) -> list[Any]:
    listed = items_of(items)
    return listed if attribute is None else list(map(make_attrgetter(environment, weighed(attribute)), listed))


@pass_eval_context
def _join(eval_ctx: EvalContext, items: object, d: object = "", attribute: str | int | None = None) -> str:
    separator = to_text(d)
    return sync_do_join(eval_ctx, texts_to_join(separator, _picked(eval_ctx.environment, items, attribute)), separator)


@pass_environment
def _sum(environment: Environment, items: object, attribute: str | int | None = None, start: object = 0) -> object:
    return reduce(operators.add, _picked(environment, items, attribute), start)


@pass_environment
def _random(environment: Environment, items: Any) -> object:
    """Unlike Jinja's, it uses the same randomness as `uuid()`, so that a dry run repeats."""
    if not len(items):
        return environment.undefined("No random item, sequence was empty.")
    return items[int.from_bytes(clock_and_random.get().random_bytes(8)) % len(items)]


def _format(text: str, /, *args: object, **kwargs: object) -> str:
    if args and kwargs:
        raise RefusedError("format takes its values by position or by name, not both")
    return percent_format(text, kwargs or args)


def _urlencode(value: object) -> str:
    """Unlike Jinja's, it encodes `/` too: its result goes into a URL as it is."""
    if not isinstance(value, (Mapping, *SEQUENCES)):
        encoded = percent_encode(paid_text(value))
        return UrlText(encoded) if encoded.strip(".") else encoded
    pairs = items_of(value.items() if isinstance(value, Mapping) else value)
    return UrlText("&".join(f"{percent_encode(to_text(name))}={percent_encode(to_text(item))}" for name, item in pairs))


def _attributes(value: object) -> dict[object, str]:
    return {name: paid_text(item) for name, item in weighed(_mapping(value)).items() if not is_missing(item)}


def _int(*args: Any, **kwargs: Any) -> object:
    return operators.bounded(to_int(*args, **kwargs))


def _jinja_filters(names: str, prepare: Function | None = None, pay: Function | None = None) -> dict[str, Function]:
    originals: Mapping[str, Any] = FILTERS
    return {name: _metered(originals[name], prepare, pay) for name in names.split()}


_FILTERS: dict[str, Function] = {
    **_jinja_filters("abs d default"),
    **_jinja_filters("count first last length", operators.iterable),
    **_jinja_filters("filesizeformat", _scalar),
    **_jinja_filters("capitalize e escape forceescape lower string truncate upper", paid_text),
    **_jinja_filters("striptags title wordcount", _parsed_text),
    **_jinja_filters("center", paid_text, pay_for_width),
    **_jinja_filters("trim", paid_text, pay_for_search),
    **_jinja_filters("indent", _parsed_text, _pay_for_indent),
    **_jinja_filters("urlize", _parsed_text, _pay_for_urlize),
    **_jinja_filters("wordwrap", _parsed_text, _pay_for_wordwrap),
    **_jinja_filters("list map reject rejectattr select selectattr", items_of, _pay_for_attribute),
    **_jinja_filters("max min unique", _compared_items, _pay_for_attribute),
    **_jinja_filters("reverse", lambda value: paid_text(value) if isinstance(value, str) else items_of(value)),
    **_jinja_filters("batch", items_of, _pay_for_batch),
    **_jinja_filters("slice", items_of, _pay_for_slice),
    **_jinja_filters("items", _mapping),
    **_jinja_filters("xmlattr", _attributes),
    "attr": _metered(member),
    "dictsort": _metered(sorting.dictsort, lambda value: weighed(_mapping(value))),
    "float": _metered(to_float, _scalar),
    "format": _metered(_format, paid_text),
    "groupby": _metered(sorting.group_by, _compared_items, _pay_for_attribute),
    "int": _metered(_int, _scalar),
    "join": _metered(_join),
    "pprint": _metered(lambda value: to_json(value, 2)),
    "random": _metered(_random, operators.iterable),
    "replace": _metered(_replace, paid_text),
    "round": _metered(rounded, _number, _pay_for_round),
    "sort": _metered(sorting.sort, _compared_items, _pay_for_attribute),
    "sum": _metered(_sum),
    "urlencode": _metered(_urlencode),
    **{name: _metered(function) for name, function in OWN_FILTERS.items()},
}


def filters_for(escape: Escape) -> dict[str, Function]:
    script_json = Markup if escape is Escape.HTML else JsonText

    def tojson(value: object, indent: int | None = None) -> str:
        """Unlike Jinja's, it keeps the order of keys."""
        return script_json(to_json(value, indent).translate(_SCRIPT_SAFE))

    return _FILTERS | {"safe": _metered(_FITTING[escape], paid_text), "tojson": _metered(tojson)}


def _jinja_tests(names: str, prepare: Function | None = None) -> dict[str, Function]:
    originals: Mapping[str, Any] = JINJA_TESTS
    return {name: _metered(originals[name], prepare) for name in names.split()}


TESTS: dict[str, Function] = {
    **_jinja_tests("boolean callable escaped false float integer iterable mapping number sequence string true"),
    **_jinja_tests("defined none sameas undefined", lambda value: None if isinstance(value, Unplaceable) else value),
    **_jinja_tests("divisibleby even odd", _number),
    **_jinja_tests("filter lower test upper", paid_text),
    **_jinja_tests("!= < <= == > >= eq equalto ge greaterthan gt le lessthan lt ne", weighed),
    "in": _metered(operators.is_in),
}
