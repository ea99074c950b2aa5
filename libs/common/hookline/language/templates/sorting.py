"""Jinja's filters that sort, with the same results. Its own keep the GIL until a whole list is in order."""

import heapq
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, TypeVar

from jinja2 import Environment, pass_environment
from jinja2.exceptions import FilterArgumentError
from jinja2.filters import _GroupTuple, ignore_case, make_attrgetter, make_multi_attrgetter

from hookline.model.slicing import giving_way

T = TypeVar("T")

RUN_ITEMS = 1_000
_KEY = itemgetter(0)


def _sorted(items: Iterable[T], key: Callable[[T], Any], reverse: bool = False) -> list[T]:
    keyed, runs = ((key(item), item) for item in giving_way(items)), []
    while run := sorted(islice(keyed, RUN_ITEMS), key=_KEY, reverse=reverse):
        runs.append(run)
    return [item for _, item in giving_way(heapq.merge(*runs, key=_KEY, reverse=reverse))]


@pass_environment
def sort(
    environment: Environment,
    value: Iterable[T],
    reverse: bool = False,
    case_sensitive: bool = False,
    attribute: str | int | None = None,
) -> list[T]:
    return _sorted(
        value, make_multi_attrgetter(environment, attribute, None if case_sensitive else ignore_case), reverse
    )


def dictsort(
    value: Mapping[Any, Any], case_sensitive: bool = False, by: str = "key", reverse: bool = False
) -> list[tuple[Any, Any]]:
    if by not in ("key", "value"):
        raise FilterArgumentError('by must be "key" or "value"')
    pick = itemgetter(int(by == "value"))
    return _sorted(value.items(), pick if case_sensitive else lambda pair: ignore_case(pick(pair)), reverse)


@pass_environment
def group_by(
    environment: Environment,
    value: Iterable[object],
    attribute: str | int,
    default: object = None,
    case_sensitive: bool = False,
) -> list[_GroupTuple]:
    key = make_attrgetter(environment, attribute, None if case_sensitive else ignore_case, default)
    groups = [_GroupTuple(shared, list(items)) for shared, items in groupby(giving_way(_sorted(value, key)), key)]
    if case_sensitive:
        return groups
    as_written = make_attrgetter(environment, attribute, default=default)
    return [_GroupTuple(as_written(items[0]), items) for _, items in giving_way(groups)]
