"""What is said about a job when it is saved or checked: faults refuse it, warnings do not."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from hookline.catalog.search import JobGraph, settings_in
from hookline.criteria import CriteriaError, parse_criteria
from hookline.model.action import ActionTypes, CriteriaSetting, Notice
from hookline.model.errors import Fault, InvalidError
from hookline.model.fields import ActionName, Expression, JobName, Reference, Template, TemplateFileName
from hookline.model.job import Job, JobVersion, parse_job
from hookline.model.limits import Limits
from hookline.model.values import Json
from hookline.templates import inspect_expression, inspect_template


class Neighbours(NamedTuple):
    """What else the tenant has defined."""

    jobs: Mapping[str, JobVersion]
    names: Mapping[type[Reference], Container[str]]  # of the other kinds


def accept_job(written: Json, types: ActionTypes, limits: Limits) -> Job:
    """The job, or an InvalidError with the path of each fault."""
    job = parse_job(written, types)
    if faults := list(job.faults(limits)):
        raise InvalidError(faults)
    return job


def warnings_for(job: Job, neighbours: Neighbours) -> list[Notice]:
    """In the order of the actions, after those on the job's own settings."""
    notices = [notice for path, setting in settings_in(job) for notice in _on_text(path, setting, job, neighbours)]
    for action, place in job.walk():
        if place.depth > 1 and not action.published:
            message = (
                "published: false has no effect inside a branch or a loop; remove the action to keep it from running"
            )
            notices.append(Notice("unpublished_nested", f"{place.path}.published", message))
        if action.once and (place.in_loop or not job.is_before):
            message = "once has no effect here: it keeps a result from round to round of a before job, outside loops"
            notices.append(Notice("once_unused", f"{place.path}.once", message))
        notices += action.notices(place)
    notices += _on_other_jobs(job, JobGraph(job, neighbours.jobs))
    ranks = {place.path: rank for rank, (_, place) in enumerate(job.walk())}
    return sorted(notices, key=lambda notice: _rank_of_action(notice.path, ranks))


def _rank_of_action(path: str, ranks: Mapping[str, int]) -> int:
    while path and path not in ranks:
        path = path.rpartition(".")[0]
    return ranks.get(path, -1)


def _on_other_jobs(job: Job, graph: JobGraph) -> Iterator[Notice]:
    for action, place in job.walk():
        if (effect := action.record_effect(place)) and not effect.starts_jobs and (jobs := graph.listeners(effect)):
            message = f"an asynchronous job's write starts no jobs, so {jobs[0]!r} will not run; set fire_events: true"
            yield Notice("silent_write", place.path, f"{message} if it should")
    for path, target in graph.started_by(job):
        if chain := graph.way_back(target):
            message = f"the job can start itself ({' > '.join(chain)}); give it a condition that ends the chain"
            yield Notice("recursion", path, message)


def check_template_path(path: str) -> None:
    segments = path.split("/")
    if len(path) > 500 or not path.isprintable() or "\\" in path or not all(part.strip(". ") for part in segments):
        raise InvalidError([Fault("path", f"must be a path such as hooks/emails/thanks.html, not {path!r:.200}")])


def template_warnings(path: str, source: str, template_files: Container[str]) -> list[Notice]:
    found = inspect_template(source)
    missing = [TemplateFileName(name) for name in sorted(found.files) if name not in template_files and name != path]
    return [Notice("template_syntax", path, found.fault)] if found.fault else [_unknown(path, name) for name in missing]


def _unknown(path: str, name: Reference) -> Notice:
    return Notice("unknown_reference", path, f"there is no {name.kind} {name!r}; create it, or mend the name")


def _on_text(path: str, setting: object, job: Job, neighbours: Neighbours) -> Iterator[Notice]:
    references = [setting] if isinstance(setting, Reference) else []
    if isinstance(setting, CriteriaSetting):
        try:
            parse_criteria(setting.written)
        except CriteriaError as error:
            yield Notice("invalid_criteria", path, f"{error}; until it is mended, the job fails here")
    if isinstance(setting, Template | Expression):
        found = inspect_template(setting) if isinstance(setting, Template) else inspect_expression(setting)
        if found.fault:
            yield Notice("template_syntax", path, found.fault)
        references = [*map(TemplateFileName, sorted(found.files)), *map(ActionName, sorted(found.actions))]
    for name in references:
        if not _exists(name, job, neighbours):
            yield _unknown(path, name)


def _exists(name: Reference, job: Job, neighbours: Neighbours) -> bool:
    if isinstance(name, ActionName):
        return name in job.actions_by_name
    if "{" in name:  # known only once it is rendered
        return True
    if isinstance(name, JobName):
        return name == job.name or name in neighbours.jobs
    return name.removeprefix("/") in neighbours.names.get(type(name), ())
