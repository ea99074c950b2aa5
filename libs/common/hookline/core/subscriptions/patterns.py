"""Renders an event pattern into a subscription."""

from collections.abc import Iterable
from typing import NamedTuple

from hookline.core.subscriptions.keys import awaitable_types, filed_under
from hookline.language.templates import Renderer
from hookline.model.entries import BatchCreated
from hookline.model.errors import Fault, InvalidError
from hookline.model.events import FirstOfGroup
from hookline.model.values import JsonObject
from hookline.model.waiting import Subscription
from hookline.model.watching import EventPattern, fault_of_operand


class Wanted(NamedTuple):
    """A pattern, with its operands rendered."""

    pattern: EventPattern
    operands: JsonObject

    def subscription(
        self,
        batch: BatchCreated,
        *,
        rule: int = 0,
        until: int | None = None,
        look_back_s: int = 0,
        taken: Iterable[str] = (),
    ) -> Subscription:
        """For the events from `look_back_s` before the batch's own, other than its own and those `taken`."""
        watches, own = self.pattern.watches, batch.event
        filed = [filed_under(watch, [self.operands[path] for path in watch.paths]) for watch in watches]
        types = tuple(watch.event_type for watch in watches)
        group = own.group[1:] if isinstance(own, FirstOfGroup) else ()
        taken = [*taken, *(each.id for each in group if each.id and not set(types).isdisjoint(awaitable_types(each)))]
        return Subscription(
            types,
            tuple(each.key for each in filed),
            filed[0].spellings,
            since=(own.at if own.id else batch.at) - 1000 * look_back_s,
            passed=(own.id, *taken) if own.id else tuple(taken),
            rule=rule,
            until=until,
        )


async def render_pattern(pattern: EventPattern, render: Renderer, setting: str) -> Wanted:
    """`setting` is the path of its `match`. Raises a HooklineError that names the operand at fault."""
    operands = {}
    for path, written in pattern.match.items():
        operands[path], is_secret = await render.field(f"{setting}.{path}", written)
        if fault := "read a secret, which cannot be matched" if is_secret else fault_of_operand(operands[path]):
            raise InvalidError([Fault(f"{setting}.{path}", fault)])
    return Wanted(pattern, operands)
