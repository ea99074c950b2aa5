"""Looks through a job: for its settings, and for the jobs that it can start."""

from collections.abc import Collection, Container, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from hookline.model.action import RecordEffect
from hookline.model.conditions import CriteriaSetting
from hookline.model.definition import Definition
from hookline.model.fields import JobName, Reference
from hookline.model.job import Job, JobVersion
from hookline.model.records import Entity
from hookline.model.triggers import EventTrigger, RecordTrigger


class Neighbours(NamedTuple):
    """What else the tenant has defined."""

    jobs: Mapping[str, JobVersion]
    templates: Mapping[str, str | None]  # None for one whose text is not known
    site_data: Collection[str] | None  # the keys; None where they are not known
    names: Mapping[type[Reference], Container[str]]  # of the other kinds
    entities: Mapping[str, Entity] = {}  # those whose settings are known


def settings_in(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Every value in a definition, at any depth, with its dotted path."""
    yield path, value
    if isinstance(value, CriteriaSetting):
        yield from settings_in(value.written, path)
        return
    inner: Iterator[tuple[object, object]] = iter(())
    if isinstance(value, Definition):
        inner = value.settings()
    elif isinstance(value, dict):
        inner = iter(value.items())
    elif isinstance(value, list):
        inner = enumerate(value)
    for key, item in inner:
        yield from settings_in(item, f"{path}.{key}" if path else str(key))


class JobGraph:
    """A tenant's jobs as they would be with `job` saved."""

    def __init__(self, job: Job, others: Mapping[str, JobVersion]) -> None:
        self._job = job
        self._others = others

    @cached_property
    def _jobs(self) -> dict[str, Job]:
        return {name: saved.job for name, saved in list(self._others.items())} | {self._job.name: self._job}

    def listeners(self, effect: RecordEffect) -> list[str]:
        """The active jobs that this change of a record would trigger."""
        return [
            name
            for name, job in self._jobs.items()
            if job.active
            and isinstance(trigger := job.trigger, RecordTrigger)
            and trigger.entity == effect.entity
            and any(kind in trigger.events for kind in effect.kinds)
        ]

    def started_by(self, job: Job) -> Iterator[tuple[str, str]]:
        """For each job that `job` can start: the path in `job` that starts it, and its name."""
        yield from ((path, setting) for path, setting in settings_in(job) if isinstance(setting, JobName))
        for action, place in job.walk():
            if (effect := action.record_effect(place)) and effect.starts_jobs:
                yield from ((place.path, name) for name in self.listeners(effect))
            if event_type := action.emitted_type():
                yield from ((place.path, name) for name in self._started_by_type(event_type))

    def _started_by_type(self, event_type: str) -> Iterator[str]:
        for name, job in self._jobs.items():
            if job.active and isinstance(job.trigger, EventTrigger) and job.trigger.fits(event_type):
                yield name

    def cycle_through(self, target: str) -> list[str] | None:
        """The shortest chain of jobs that leads from the saved job through `target` back to it, if there is one."""
        chains, seen = [[self._job.name, target]], {target}
        for chain in chains:
            if chain[-1] == self._job.name:
                return chain
            for _, name in self.started_by(self._jobs[chain[-1]]) if chain[-1] in self._jobs else ():
                if name not in seen:
                    seen.add(name)
                    chains.append([*chain, name])
        return None
