"""What is said about a job when it is saved or checked: faults refuse it, warnings do not."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from hookline.criteria import CriteriaError, parse_criteria
from hookline.model.action import ActionTypes, CriteriaSetting, Notice
from hookline.model.definition import Definition
from hookline.model.errors import Fault, InvalidError
from hookline.model.fields import ActionName, Expression, JobName, Reference, Template, TemplateFileName
from hookline.model.job import Job, JobVersion, parse_job
from hookline.model.limits import Limits
from hookline.model.values import Json
from hookline.templates import inspect_expression, inspect_template


class Neighbours(NamedTuple):
    """What else the tenant has defined."""

    jobs: Mapping[str, JobVersion]
    template_files: Container[str]


def accept_job(written: Json, types: ActionTypes, limits: Limits) -> Job:
    """The job, or an InvalidError with the path of each fault."""
    job = parse_job(written, types)
    faults = list(job.faults(limits))
    for path, setting in _settings_in(job):
        if isinstance(setting, CriteriaSetting):
            try:
                parse_criteria(setting.written)
            except CriteriaError as error:
                faults.append(Fault(path, str(error)))
    if faults:
        raise InvalidError(faults)
    return job


def warnings_for(job: Job, neighbours: Neighbours) -> list[Notice]:
    notices = [notice for path, setting in _settings_in(job) for notice in _on_text(path, setting, job, neighbours)]
    for action, place in job.walk():
        if place.depth > 1 and not action.published:
            message = (
                "published: false has no effect inside a branch or a loop; remove the action to keep it from running"
            )
            notices.append(Notice("unpublished_nested", f"{place.path}.published", message))
        notices += action.notices(place)
    return notices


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
    if isinstance(setting, Template | Expression):
        found = inspect_template(setting) if isinstance(setting, Template) else inspect_expression(setting)
        if found.fault:
            yield Notice("template_syntax", path, found.fault)
        references = [*map(TemplateFileName, sorted(found.files)), *map(ActionName, sorted(found.actions))]
    for name in references:
        if not _exists(name, job, neighbours):
            yield _unknown(path, name)
        elif isinstance(name, JobName) and (chain := _way_back(name, job, neighbours.jobs)):
            message = f"the job can start itself ({' > '.join(chain)}); give it a condition that ends the chain"
            yield Notice("recursion", path, message)


def _exists(name: Reference, job: Job, neighbours: Neighbours) -> bool:
    if isinstance(name, ActionName):
        return name in job.actions_by_name
    if "{" in name:  # known only once it is rendered
        return True
    if isinstance(name, JobName):
        return name == job.name or name in neighbours.jobs
    return name.removeprefix("/") in neighbours.template_files


def _way_back(target: str, job: Job, jobs: Mapping[str, JobVersion]) -> list[str] | None:
    chains = [[job.name, target]]
    seen = {target}
    for chain in chains:
        if chain[-1] == job.name:
            return chain
        for _, setting in _settings_in(jobs[chain[-1]].job if chain[-1] in jobs else None):
            if isinstance(setting, JobName) and setting not in seen:
                seen.add(setting)
                chains.append([*chain, setting])
    return None


def _settings_in(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Every value in a definition, at any depth, with its dotted path."""
    yield path, value
    if isinstance(value, CriteriaSetting):
        yield from _settings_in(value.written, path)
        return
    inner: Iterator[tuple[object, object]] = iter(())
    if isinstance(value, Definition):
        inner = value.settings()
    elif isinstance(value, dict):
        inner = iter(value.items())
    elif isinstance(value, list):
        inner = enumerate(value)
    for key, item in inner:
        yield from _settings_in(item, f"{path}.{key}" if path else str(key))
