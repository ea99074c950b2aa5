"""Whether a filed event counts for a subscription with the same key. Both sides ask the database in these words."""

from typing import Any

from sqlalchemy import ColumnElement, FromClause, ScalarSelect, and_, exists, func, literal_column, select

from hookline.core.journal.tables import events
from hookline.core.subscriptions.keys import NOT_TEXT, SPELLING_WIDTH
from hookline.core.subscriptions.tables import event_keys
from hookline.model.watching import MOST_PATHS


def counts_for(event: FromClause, subscription: FromClause) -> ColumnElement[bool]:
    """`event` has the columns of `event_keys`, and `subscription` those of `subscriptions`."""
    is_passed = subscription.c.passed.contains(event.c.event)
    spelt_alike = (_spelt_alike(event, subscription, index) for index in range(MOST_PATHS))
    return and_(event.c.place >= subscription.c.first_place, ~is_passed, *spelt_alike)


def _spelt_alike(event: FromClause, subscription: FromClause, index: int) -> ColumnElement[bool]:
    start, width = _written(1 + index * SPELLING_WIDTH), _written(SPELLING_WIDTH)
    came, wanted = (func.substr(side.c.spellings, start, width) for side in (event, subscription))
    return (came == wanted) | (came == _written(NOT_TEXT)) | (wanted == _written(NOT_TEXT))


def _written(constant: int | str) -> ColumnElement[Any]:
    return literal_column(repr(constant))


def oldest_for(subscription: FromClause) -> ScalarSelect[str]:
    """The place and the id of the oldest event that counts and is still kept, with a space between them."""
    own = event_keys.c.tenant == subscription.c.tenant, event_keys.c.key == subscription.c.key
    same_event = events.c.tenant == subscription.c.tenant, events.c.id == event_keys.c.event
    # `+ 0` keeps the planner off the indexes on `at`. The time tells it from a later event with the same id.
    is_kept = exists().where(*own, *same_event, events.c.at + 0 == event_keys.c.at).correlate(subscription, event_keys)
    query = select(event_keys.c.place + " " + event_keys.c.event)
    query = query.where(*own, counts_for(event_keys, subscription), is_kept).order_by(event_keys.c.place)
    return query.limit(_written(1)).correlate(subscription).scalar_subquery()
