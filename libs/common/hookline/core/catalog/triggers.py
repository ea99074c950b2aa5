"""Finds the jobs whose trigger fits, without looking at the others."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple, cast

from hookline.model.events import Event
from hookline.model.job import JobVersion
from hookline.model.triggers import EventTrigger, OperationTrigger, RecordTrigger, WebTrigger, When


class WebRoute(NamedTuple):
    saved: JobVersion
    trigger: WebTrigger


def web_addresses(trigger: WebTrigger) -> dict[Hashable, str]:
    """The method and path pairs that the trigger takes, each with its text for messages.

    No two jobs may share one. Paths that differ only in their parameters' names are the same.
    """
    return {(method, trigger.shape): f"{method} {trigger.path}" for method in trigger.methods}


class _PathNode:
    def __init__(self) -> None:
        self.routes: dict[str, WebRoute] = {}
        self.children: dict[str | None, _PathNode] = defaultdict(_PathNode)


class TriggerIndex:
    """Holds inactive jobs too, so that an event can say why they did not run. Lists go by `order`, then name."""

    def __init__(self, jobs: Iterable[JobVersion]) -> None:
        self._by_key: dict[Hashable, dict[str, JobVersion]] = {}
        # A pattern is filed under the text before its first wildcard and after its last. These are their lengths.
        self._pattern_ends = Counter[tuple[int, int]]()
        self._paths = _PathNode()
        for saved in jobs:
            self.add(saved)

    def add(self, saved: JobVersion) -> None:
        job = saved.job
        if isinstance(job.trigger, WebTrigger):
            self._node_of(job.trigger).routes[job.name] = WebRoute(saved, job.trigger)
        elif key := _key_of(job.trigger):
            self._by_key.setdefault(key, {})[job.name] = saved
            if key[0] == "pattern":
                self._pattern_ends[len(key[1]), len(key[2])] += 1

    def remove(self, saved: JobVersion) -> None:
        job = saved.job
        if isinstance(job.trigger, WebTrigger):
            del self._node_of(job.trigger).routes[job.name]
        elif key := _key_of(job.trigger):
            del self._by_key[key][job.name]
            if not self._by_key[key]:
                del self._by_key[key]
            if key[0] == "pattern":
                self._pattern_ends -= Counter([(len(key[1]), len(key[2]))])

    def fitting(self, event: Event, when: When = "after") -> list[JobVersion]:
        if event.trigger == "operation":
            return _in_order(self._filed_under("operation", event.type, when))
        jobs = _in_order(self._of_type(event.type)) if when == "after" else []
        if change := event.change:
            of_entity = self._filed_under("record", change.entity, when)
            jobs += _in_order(saved for saved in of_entity if cast(RecordTrigger, saved.job.trigger).fits(change))
        return jobs

    def web_routes(self, segments: list[str]) -> list[WebRoute]:
        """The most specific first: plain text wins over a parameter, from the left."""
        nodes = [self._paths]
        for segment in segments:
            choices = (segment, None) if segment else ()
            nodes = [node.children[choice] for node in nodes for choice in choices if choice in node.children]
        return [route for node in nodes for route in node.routes.values()]

    def _of_type(self, event_type: str) -> list[JobVersion]:
        jobs, length = [*self._filed_under("event", event_type)], len(event_type)
        for start, end in self._pattern_ends:
            if start + end <= length:
                alike = self._filed_under("pattern", event_type[:start], event_type[length - end :])
                jobs += [saved for saved in alike if cast(EventTrigger, saved.job.trigger).fits(event_type)]
        return jobs

    def _filed_under(self, *key: str) -> Iterable[JobVersion]:
        return self._by_key[key].values() if key in self._by_key else ()

    def _node_of(self, trigger: WebTrigger) -> _PathNode:
        node = self._paths
        for segment in trigger.shape:
            node = node.children[segment]
        return node


def _key_of(trigger: object) -> tuple[str, ...] | None:
    match trigger:
        case EventTrigger():
            first, *rest = trigger.event_type.split("*")
            return ("pattern", first, rest[-1]) if rest else ("event", first)
        case RecordTrigger():
            return "record", trigger.entity, trigger.when
        case OperationTrigger():
            return "operation", trigger.name, trigger.when
    return None


def _in_order(jobs: Iterable[JobVersion]) -> list[JobVersion]:
    return sorted(jobs, key=lambda saved: (saved.job.order, saved.job.name))
