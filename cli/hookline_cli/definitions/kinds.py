"""The kinds of definition. A new one is a line of `KINDS`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel

from hookline.core.catalog.search import settings_in
from hookline.core.catalog.triggers import web_addresses
from hookline.features.agents.library import accept_agent
from hookline.features.installed.action_types import installed_action_types
from hookline.features.records.schemas import accept_entity
from hookline.features.review import accept_job, check_template_path
from hookline.language.templates import inspect_template
from hookline.model.action import Notice
from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError
from hookline.model.fields import AgentName, EntityName, JobName, OperationName, Reference, TemplateFileName
from hookline.model.job import without_annotations
from hookline.model.limits import Limits
from hookline.model.process import Operation
from hookline.model.site_data_document import SiteDataDocument
from hookline.model.triggers import WebTrigger
from hookline.model.values import MASK, Json, JsonObject
from hookline_cli.client import segment

UNSET_VARIABLE = "unset_variable"


class Surroundings(NamedTuple):
    limits: Limits
    environment: Mapping[str, str]


class Accepted(NamedTuple):
    name: str
    body: Json  # what is PUT: a mapping, or a template file's text
    parsed: BaseModel | None = None
    needs: frozenset[str] = frozenset()  # others of its kind that are better saved first
    notices: tuple[Notice, ...] = ()


class Claim(NamedTuple):
    """Something that only one definition of a kind may have."""

    key: object
    path: str
    description: str


class Kind(NamedTuple):
    name: str
    route: str
    accept: Callable[[JsonObject, Surroundings], Accepted]
    name_field: str = "name"  # in a document, and in the API's lists
    claims: Callable[[JsonObject], Iterable[Claim]] = lambda _: ()
    reference: type[Reference] | None = None  # how a job names one

    def path(self, name: str) -> str:
        return "/".join([self.route, *map(segment, name.split("/"))])


def _accept_site_data(written: JsonObject, surroundings: Surroundings) -> Accepted:
    data = parse_definition(SiteDataDocument, written)
    for one, other in (("key", "name"), ("value", "value_from_env")):
        if (one in written) == (written.get(other) is not None):
            raise InvalidError([Fault("", f"give exactly one of {one}, {other}")])
    if not (name := data.key or data.name):
        raise InvalidError([Fault("key", "is required")])
    if data.secret and data.value == MASK:
        raise InvalidError([Fault("value", f"{MASK} is how a secret is shown; give the real one, or value_from_env")])
    if (variable := data.value_from_env) is None:
        return Accepted(name, {"value": data.value, "secret": data.secret})
    value = surroundings.environment.get(variable)
    unset = Notice(UNSET_VARIABLE, "value_from_env", f"the environment variable {variable} is not set, or is empty")
    return Accepted(name, {"value": value, "secret": written.get("secret", True)}, notices=() if value else (unset,))


def _accept_template(written: JsonObject, _: Surroundings) -> Accepted:
    check_template_path(written["path"])
    return Accepted(written["path"], written["source"], needs=inspect_template(written["source"]).usage.files)


def _accepted_by(accept: Callable[[Json], Any]) -> Callable[[JsonObject, Surroundings], Accepted]:
    """For a kind whose document is the body of its PUT."""

    def accept_document(written: JsonObject, _: Surroundings) -> Accepted:
        parsed = accept(body := without_annotations(written))
        return Accepted(parsed.name, body, parsed)

    return accept_document


def _accept_job(written: JsonObject, surroundings: Surroundings) -> Accepted:
    body = without_annotations(written)
    job = accept_job(body, installed_action_types(), surroundings.limits)
    started = (setting for _, setting in settings_in(job) if isinstance(setting, JobName))
    return Accepted(job.name, body, job, frozenset(started))


def _web_paths(job: JsonObject) -> Iterator[Claim]:
    if job["trigger"]["type"] == "web":
        address = {name: value for name, value in job["trigger"].items() if name in ("type", "path", "methods")}
        for key, description in web_addresses(parse_definition(WebTrigger, address)).items():
            yield Claim(key, "trigger.path", description)


SITE_DATA = Kind("site_data", "/site-data", _accept_site_data, name_field="key")
ENTITY = Kind("entity", "/entities", _accepted_by(accept_entity), reference=EntityName)
TEMPLATE = Kind("template", "/templates", _accept_template, name_field="path", reference=TemplateFileName)
JOB = Kind("job", "/hooks", _accept_job, claims=_web_paths)

# In the order of saving: each comes after what it may refer to.
KINDS = (
    SITE_DATA,
    ENTITY,
    Kind("operation", "/operations", _accepted_by(partial(parse_definition, Operation)), reference=OperationName),
    Kind("agent", "/agents", _accepted_by(accept_agent), reference=AgentName),
    TEMPLATE,
    JOB,
)

# A template file is known by its folder instead.
WRITTEN_KINDS = {kind.name: kind for kind in KINDS if kind is not TEMPLATE}
