"""Validates one document of a file, and turns it into what is sent to the server."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from hookline.core.catalog.search import settings_in
from hookline.core.catalog.triggers import web_addresses
from hookline.features.definitions.accepting import accept
from hookline.features.definitions.rules import Draft
from hookline.features.installed.action_types import installed_action_types
from hookline.language.templates import inspect_template
from hookline.model.action import Notice
from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError
from hookline.model.kinds import JOB, SITE_DATA, TEMPLATE, Kind
from hookline.model.limits import Limits
from hookline.model.site_data_document import SiteDataDocument
from hookline.model.triggers import WebTrigger
from hookline.model.values import MASK, Json, JsonObject
from hookline_cli.client import segment

UNSET_VARIABLE = "unset_variable"


class LoadContext(NamedTuple):
    limits: Limits
    environment: Mapping[str, str]


class Accepted(NamedTuple):
    name: str
    body: Json  # what is PUT: a mapping, or a template file's text
    draft: Draft[Any] | None = None
    needs: frozenset[str] = frozenset()  # definitions of the same kind that it refers to, and that are saved first
    notices: tuple[Notice, ...] = ()

    @property
    def parsed(self) -> BaseModel | None:
        return self.draft.parsed if self.draft and isinstance(self.draft.parsed, BaseModel) else None


class Claim(NamedTuple):
    """Something that only one definition of a kind may have, such as a web path."""

    key: object
    path: str
    description: str


def api_path(kind: Kind, name: str) -> str:
    return "/".join(["", kind.collection, *map(segment, name.split("/"))])


def accept_document(kind: Kind, written: JsonObject, context: LoadContext) -> Accepted:
    """A template file is given as its `path` and `source`."""
    if kind is SITE_DATA:
        return _accept_site_data(written, context)
    types, limits = installed_action_types(), context.limits
    if kind is TEMPLATE:
        draft = accept(kind, written["path"], written["source"], types, limits)
        needs = inspect_template(draft.written).usage.files
    else:
        draft = accept(kind, None, written, types, limits)
        needs = frozenset(str(setting) for _, setting in settings_in(draft.parsed) if type(setting) is kind.reference)
    return Accepted(draft.name, draft.written, draft, needs)


def claims(kind: Kind, body: Json) -> Iterator[Claim]:
    """What the definition needs for itself alone. Only a job has any: its web paths."""
    if kind is JOB and body["trigger"]["type"] == "web":
        address = {name: value for name, value in body["trigger"].items() if name in ("type", "path", "methods")}
        for key, description in web_addresses(parse_definition(WebTrigger, address)).items():
            yield Claim(key, "trigger.path", description)


def _accept_site_data(written: JsonObject, context: LoadContext) -> Accepted:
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
    value = context.environment.get(variable)
    unset = Notice(UNSET_VARIABLE, "value_from_env", f"the environment variable {variable} is not set, or is empty")
    return Accepted(name, {"value": value, "secret": written.get("secret", True)}, notices=() if value else (unset,))
