"""Finds the jobs whose trigger fits, without looking at the others."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from hookline.model.events import Event
from hookline.model.job import JobVersion
from hookline.model.triggers import EventTrigger, OperationTrigger, RecordTrigger, WebTrigger, When


class WebRoute(NamedTuple):
    saved: JobVersion
    trigger: WebTrigger


def web_addresses(trigger: WebTrigger) -> dict[Hashable, str]:
    """Those that no other job may have, each with its name for a message. Parameters' names make no difference."""
    return {(method, trigger.shape): f"{method} {trigger.path}" for method in trigger.methods}


class _PathNode:
    def __init__(self) -> None:
        self.routes: list[WebRoute] = []
        self.children: dict[str | None, _PathNode] = defaultdict(_PathNode)


class TriggerIndex:
    """Holds inactive jobs too, so that an event can say why they did not run. Lists go by `order`, then name."""

    def __init__(self, jobs: Iterable[JobVersion]) -> None:
        self._by_event_type: list[tuple[JobVersion, EventTrigger]] = []
        self._by_entity: dict[tuple[str, When], list[tuple[JobVersion, RecordTrigger]]] = defaultdict(list)
        self._by_operation: dict[tuple[str, When], list[JobVersion]] = defaultdict(list)
        self._paths = _PathNode()
        self._of_type = lru_cache(maxsize=4096)(self._find_of_type)
        for saved in sorted(jobs, key=lambda saved: (saved.job.order, saved.job.name)):
            match trigger := saved.job.trigger:
                case EventTrigger():
                    self._by_event_type.append((saved, trigger))
                case RecordTrigger():
                    self._by_entity[trigger.entity, trigger.when].append((saved, trigger))
                case OperationTrigger():
                    self._by_operation[trigger.name, trigger.when].append(saved)
                case WebTrigger():
                    node = self._paths
                    for segment in trigger.shape:
                        node = node.children[segment]
                    node.routes.append(WebRoute(saved, trigger))

    def fitting(self, event: Event, when: When = "after") -> list[JobVersion]:
        if event.trigger == "operation":
            return self._by_operation.get((event.type, when), [])
        jobs = self._of_type(event.type) if when == "after" else []
        if change := event.change:
            of_entity = self._by_entity.get((change.entity, when), ())
            return jobs + [saved for saved, trigger in of_entity if trigger.fits(change)]
        return jobs

    def web_routes(self, segments: list[str]) -> list[WebRoute]:
        """The most specific first: plain text wins over a parameter, from the left."""
        nodes = [self._paths]
        for segment in segments:
            choices = (segment, None) if segment else ()
            nodes = [node.children[choice] for node in nodes for choice in choices if choice in node.children]
        return [route for node in nodes for route in node.routes]

    def _find_of_type(self, event_type: str) -> list[JobVersion]:
        return [saved for saved, trigger in self._by_event_type if trigger.fits(event_type)]
