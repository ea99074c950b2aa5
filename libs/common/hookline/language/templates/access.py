"""The sandbox: all that a template can reach from a value. What is not listed here is missing."""

from collections.abc import Mapping
from typing import Any

from jinja2 import ChainableUndefined, Undefined
from jinja2.runtime import BlockReference, LoopContext, TemplateReference
from jinja2.utils import Cycler, Namespace

from hookline.language.templates.data import SEQUENCES
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.exposed import Exposed
from hookline.language.templates.operators import iterable, weighed
from hookline.language.templates.render import spend
from hookline.language.templates.strings import TEXT_METHODS, call_text_method

_ABSENT = object()
_JINJA_MEMBERS: dict[type, frozenset[str]] = {
    LoopContext: frozenset(
        {"index", "index0", "revindex", "revindex0", "first", "last", "length", "depth", "depth0"}
        | {"previtem", "nextitem", "cycle", "changed"}
    ),
    Cycler: frozenset({"current", "next", "reset"}),
    BlockReference: frozenset({"super"}),
}
_CHANGING_METHODS = frozenset(
    {"append", "clear", "extend", "insert", "pop", "popitem", "remove", "reverse", "setdefault", "sort", "update"}
)


class Module:
    """What `{% import %}` gives: the macros and variables that a template file exports."""

    def __init__(self, name: str, exported: Mapping[str, object], output: list[str]) -> None:
        # Jinja's generated code reads these two, and the exported names as attributes.
        self.__name__ = name
        self._body_stream = output
        vars(self).update(exported)


def member(value: Any, key: Any) -> Any:
    """`value.key` and `value[key]`, which are the same."""
    if isinstance(key, str):
        found = value.get(key, _ABSENT) if isinstance(value, dict) else _named(value, key)
    elif isinstance(key, (int, float)) and isinstance(value, Mapping):
        found = value.get(key, _ABSENT)
    elif isinstance(key, int) and isinstance(value, (str, *SEQUENCES)) and -len(value) <= key < len(value):
        found = value[key]
    else:
        return ChainableUndefined(hint="the item is missing")
    if found is _ABSENT:
        return value if isinstance(value, Undefined) else ChainableUndefined(name=str(key))
    return found


def _named(value: Any, name: str) -> object:
    if isinstance(value, Exposed):
        attribute = value.exposed.get(name)
        return _ABSENT if attribute is None else getattr(value, attribute)
    if name in _JINJA_MEMBERS.get(type(value), ()):
        return getattr(value, name)
    if isinstance(value, (Namespace, Module)):
        return _ABSENT if name.startswith("_") else getattr(value, name, _ABSENT)
    if isinstance(value, Mapping):
        return value.get(name, _ABSENT)
    if isinstance(value, tuple) and name in getattr(value, "_fields", ()):
        return getattr(value, name)
    if isinstance(value, TemplateReference):
        return value[name]
    return _ABSENT


def assignable(value: object) -> Namespace:
    """The target of `{% set value.name = ... %}`."""
    if not isinstance(value, Namespace):
        raise RefusedError("data cannot be changed; only what namespace() made can be assigned to")
    return value


def call(function: Any, /, *args: Any, **kwargs: Any) -> object:
    spend(1)
    if isinstance(function, LoopContext):
        args = tuple(map(iterable, args))
    return function(*args, **kwargs)


def call_method(value: Any, name: str, /, *args: Any, **kwargs: Any) -> object:
    """`value.name(...)`. The methods of text and lists exist only here, so `x.title` alone is never one."""
    spend(1)
    function = member(value, name)
    if not isinstance(function, Undefined) and callable(function):
        if isinstance(value, LoopContext):
            weighed(args)
        return function(*args, **kwargs)
    if isinstance(value, str) and name in TEXT_METHODS:
        return call_text_method(value, name, args, kwargs)
    if isinstance(value, SEQUENCES) and name in ("count", "index"):
        return getattr(weighed(value), name)(*weighed(args), **kwargs)
    raise RefusedError(_why_no_method(value, name))


def _why_no_method(value: object, name: str) -> str:
    if isinstance(value, Exposed):
        return f"there is no function {name}() here; there are: {', '.join(value.exposed)}"
    if name in _CHANGING_METHODS and isinstance(value, (list, Mapping)):
        return f"{name}() is not allowed, because data cannot be changed; build a new value, as in list + [item]"
    if isinstance(value, Mapping):
        return f"a mapping has keys only, and no method {name}(); use x.key, x['key'] or x|items"
    if value is None or isinstance(value, Undefined):
        return f"{name}() was called on a value that is missing or null"
    return f"the value has no method {name}()"
