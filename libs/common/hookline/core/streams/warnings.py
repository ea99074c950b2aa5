"""A stream's warnings. They are masked, not repeated, and few enough to show with every batch in a list."""

from collections.abc import Iterable
from itertools import islice

from hookline.core.catalog.catalog import Catalog
from hookline.core.loops.items import Items
from hookline.core.streams.stream import Stream
from hookline.engine.loops import Loop
from hookline.language.templates.warnings import VALUE_FOLLOWS, TemplateWarning
from hookline.model.entries import Warned
from hookline.model.ids import element_id

MOST_WARNINGS = 20
LONGEST_WARNING = 1_000
ELEMENTS_READ = 5

_PLACE_FOLLOWS = " [element "


def warn(stream: Stream, catalog: Catalog, action: str, message: str) -> None:
    earlier = stream.state.warnings
    if len(earlier) > MOST_WARNINGS:
        return
    message = catalog.masked(message)[:LONGEST_WARNING]
    if any(old.action == action and _problem(old.message) == _problem(message) for old in earlier):
        return
    if len(earlier) == MOST_WARNINGS:
        message = f"there are more warnings than the {MOST_WARNINGS} that are kept"
    stream.record(Warned(stream.now_ms(), action, message))


def _problem(message: str) -> str:
    """The message without the value and the element that it quotes, for telling repeats."""
    return message.partition(_PLACE_FOLLOWS)[0].partition(VALUE_FOLLOWS)[0]


def warn_outside_actions(stream: Stream, catalog: Catalog, warning: TemplateWarning) -> None:
    """Warn of a template that is in no action.

    The job's setting, such as `conditions`, stands for the action's name.
    """
    warn(stream, catalog, warning.setting.partition(".")[0], warning.message)


def kept_for_later(catalog: Catalog, messages: Iterable[str]) -> tuple[str, ...]:
    """A trigger's templates are rendered before there is a batch, so their warnings are stored until there is."""
    return tuple(catalog.masked(message)[:LONGEST_WARNING] for message in islice(messages, MOST_WARNINGS))


def warn_of_trigger(stream: Stream, catalog: Catalog, messages: Iterable[str]) -> None:
    for message in messages:
        warn(stream, catalog, "trigger", message)


async def pass_on_warnings(stream: Stream, catalog: Catalog, items: Items, loop: Loop) -> None:
    """Copy the warnings of the first few elements that have any to the stream that holds the loop."""
    indexes, count = await items.warned(loop, ELEMENTS_READ)
    for index in indexes:
        element = await Stream.load(stream.store, loop.tenant, element_id(loop.id, index))
        place = f"{_PLACE_FOLLOWS}{index} of {loop.action}; elements with warnings: {count:,} of {loop.total:,}]"
        for warning in element.state.warnings if element else ():
            warn(stream, catalog, warning.action, warning.message + place)
