"""The warnings on a job, a template file or an agent. A warning does not prevent the save."""

from collections.abc import Iterator, Mapping

from hookline.core.catalog.search import JobGraph, Neighbours, settings_in
from hookline.features.loops.sources import LoopSource
from hookline.features.records.action_settings import RecordQuery
from hookline.features.records.upsert_record import UpsertRecord
from hookline.features.review.inspector import BudgetSpentError, InspectedTemplate, Inspector
from hookline.features.review.literals import literal_warnings
from hookline.features.review.names import names_at
from hookline.features.review.queries import on_query
from hookline.features.review.references import Results, missing_definition, missing_site_data, on_signing_secrets
from hookline.features.review.templates import Setting, on_file_alone, on_setting, on_site_data_only
from hookline.language.criteria import CriteriaError, parse_criteria
from hookline.language.templates import has_syntax, inspect_template
from hookline.model.action import Notice
from hookline.model.agent import Agent
from hookline.model.auth import StandardWebhooks
from hookline.model.conditions import CriteriaSetting
from hookline.model.connection import Connection
from hookline.model.fields import ActionName, Expression, Reference, Template, TemplateFileName
from hookline.model.job import Job
from hookline.model.schedule import QuerySource
from hookline.model.triggers import HmacAuth, SignedAuth

MOST_WARNINGS = 200
_CREDENTIALS = ("auth.password", "auth.client_secret", "auth.refresh_token", "tls.key")


def warnings_for(job: Job, neighbours: Neighbours) -> list[Notice]:
    """In the order of the actions, after those on the job's own settings."""
    notices = _distinct_up_to_limit(_SettingsReview(job, neighbours).warnings())
    notices += _on_actions(job)
    notices += _on_other_jobs(job, JobGraph(job, neighbours.jobs))
    ranks = {place.path: rank for rank, (_, place) in enumerate(job.walk())}
    return sorted(notices, key=lambda notice: ranks.get(_action_path(notice.path, ranks), -1))


def template_warnings(path: str, source: str, neighbours: Neighbours) -> list[Notice]:
    """`neighbours` must include the file itself."""
    return _distinct_up_to_limit(on_file_alone(path, InspectedTemplate(path, inspect_template(source)), neighbours))


def agent_warnings(agent: Agent, neighbours: Neighbours) -> list[Notice]:
    if agent.api_key is not None:
        return _unknown("api_key", missing_site_data(agent.api_key, neighbours, is_credential=True))
    if agent.base_url is None:
        return [Notice("no_credentials", "api_key", f"{agent.provider} needs one: give the name of a site data key")]
    return []


def connection_warnings(connection: Connection, neighbours: Neighbours) -> list[Notice]:
    return _distinct_up_to_limit(_on_connection(connection, neighbours))


def _on_connection(connection: Connection, neighbours: Neighbours) -> Iterator[Notice]:
    inspector = Inspector(neighbours.templates)
    for path, value in settings_in(connection):
        yield from literal_warnings(path, value)
        if isinstance(value, StandardWebhooks):
            yield from on_signing_secrets(path, value, neighbours)
        elif isinstance(value, Template) and "{" in value:
            try:
                yield from on_site_data_only(path, InspectedTemplate(None, inspector.inspect(value)), neighbours)
            except BudgetSpentError:
                yield Notice(
                    "review_incomplete", path, "the templates from here on were not reviewed: they are too long"
                )
                return
        elif isinstance(value, Template) and value and path in _CREDENTIALS:
            message = "is stored and shown as it is written; save it as secret site data, and read it with siteData.get"
            yield Notice("plain_secret", path, message)


def _distinct_up_to_limit(notices: Iterator[Notice]) -> list[Notice]:
    """Drops repeats, and stops the review after MOST_WARNINGS."""
    found: dict[Notice, None] = {}
    for notice in notices:
        if len(found) == MOST_WARNINGS:
            message = f"the review stopped here, after {MOST_WARNINGS} warnings; mend those to see the rest"
            return [*found, Notice("review_incomplete", notice.path, message)]
        found[notice] = None
    return list(found)


def _unknown(path: str, messages: Iterator[str]) -> list[Notice]:
    return [Notice("unknown_reference", path, message) for message in messages]


def _action_path(path: str, action_paths: Mapping[str, object]) -> str:
    """The path of the innermost action that holds a setting. Empty for a setting of the job itself."""
    while path and path not in action_paths:
        path = path.rpartition(".")[0]
    return path


class _SettingsReview:
    def __init__(self, job: Job, neighbours: Neighbours) -> None:
        self._job = job
        self._neighbours = neighbours
        self._actions = {place.path: (action, place) for action, place in job.walk()}
        self._inspector: Inspector | None = Inspector(neighbours.templates)  # until its budget is spent
        self._results = Results(job)

    def warnings(self) -> Iterator[Notice]:
        for path, value in settings_in(self._job):
            yield from literal_warnings(path, value)
            yield from self._on_references(path, value)
            if isinstance(value, CriteriaSetting):
                yield from _on_criteria(path, value)
            if isinstance(value, RecordQuery | QuerySource):
                yield from on_query(path, value, self._neighbours.entities)
            try:
                yield from self._on_templates(path, value, self._inspector) if self._inspector else ()
            except BudgetSpentError:
                self._inspector = None
                message = "the templates from here on were not reviewed, as the job has too much of them; split it"
                yield Notice("review_incomplete", path, message)

    def _on_references(self, path: str, value: object) -> list[Notice]:
        match value:
            case ActionName():
                setting = self._setting(path)
                return _unknown(path, self._results.unreadable(value, setting.action, setting.name))
            case Reference():
                return _unknown(path, missing_definition(value, self._job, self._neighbours))
            case SignedAuth(secret=key) | HmacAuth(secret=key):
                return _unknown(f"{path}.secret", missing_site_data(key, self._neighbours, is_credential=True))
            case StandardWebhooks():
                return list(on_signing_secrets(path, value, self._neighbours))
            case UpsertRecord() if entity := self._neighbours.entities.get(value.entity):
                cause = value.why_not_unique(entity)
                return [Notice("unknown_reference", f"{path}.match", cause)] if cause else []
            case LoopSource(site_data=str(key)):
                return _unknown(f"{path}.site_data", missing_site_data(key, self._neighbours))
        return []

    def _on_templates(self, path: str, value: object, inspector: Inspector) -> Iterator[Notice]:
        if isinstance(value, dict):
            for key in filter(has_syntax, value):
                yield from self._on_templates(f"{path}.{key}", Template(key), inspector)
            return
        if isinstance(value, Expression) or (isinstance(value, Template | Reference) and "{" in value):
            tree = inspector.tree_of_text(value, isinstance(value, Expression))
        elif isinstance(value, TemplateFileName):
            tree = inspector.tree_of_file(value.removeprefix("/"))
        else:
            return
        yield from on_setting(path, tree, self._setting(path), self._neighbours)

    def _setting(self, path: str) -> Setting:
        action, place = self._actions.get(_action_path(path, self._actions), (None, None))
        name = path.removeprefix(f"{place.path}.") if place else path
        return Setting(self._job, action, name, names_at(self._job, place, name), self._results)


def _on_criteria(path: str, criteria: CriteriaSetting) -> Iterator[Notice]:
    try:
        parse_criteria(criteria.written)
    except CriteriaError as error:
        yield Notice("invalid_criteria", path, f"{error}; until it is mended, the job fails here")


def _on_actions(job: Job) -> Iterator[Notice]:
    for action, place in job.walk():
        if place.depth > 1 and not action.published:
            message = (
                "published: false has no effect inside a branch or a loop; remove the action to keep it from running"
            )
            yield Notice("unpublished_nested", f"{place.path}.published", message)
        if action.once and (place.in_loop or not job.is_before):
            message = "once has no effect here: it keeps a result from round to round of a before job, outside loops"
            yield Notice("once_unused", f"{place.path}.once", message)
        yield from action.notices(place)


def _on_other_jobs(job: Job, graph: JobGraph) -> Iterator[Notice]:
    for action, place in job.walk():
        if (effect := action.record_effect(place)) and not effect.starts_jobs and (jobs := graph.listeners(effect)):
            message = f"an asynchronous job's write starts no jobs, so {jobs[0]!r} will not run; set fire_events: true"
            yield Notice("silent_write", place.path, f"{message} if it should")
    for path, target in graph.started_by(job):
        if chain := graph.cycle_through(target):
            message = f"the job can start itself ({' > '.join(chain)}); give it a condition that ends the chain"
            yield Notice("recursion", path, message)
