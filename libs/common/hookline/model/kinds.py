"""The kinds of definition. The store, the API, the file schema, the console and the CLI all go by `KINDS`.

A kind with rules beyond its model also has a subclass of `hookline.features.definitions.rules.Rules`.
"""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from hookline.model.agent import Agent
from hookline.model.connection import Connection
from hookline.model.fields import (
    AgentName,
    ConnectionName,
    EntityName,
    JobName,
    OperationName,
    Reference,
    TemplateFileName,
)
from hookline.model.job import Job
from hookline.model.process import Operation
from hookline.model.records import Entity
from hookline.model.site_data_document import SiteDataDocument

D = TypeVar("D", bound=BaseModel)


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    name: str  # as it is stored, and as files give it in `kind`
    collection: str  # its path in the API
    model: type[BaseModel] | None  # of its document in a file; None if a whole file is one definition
    reference: type[Reference] | None = None  # the type of a job's setting that names one
    name_field: str = "name"  # in the API's replies

    @property
    def noun(self) -> str:
        return self.name.replace("_", " ")

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LibraryKind(Kind, Generic[D]):
    """A named document that is stored and shown as its model has it. Its routes and console pages are made for it."""

    model: type[D]
    example: str  # YAML, with which the console starts a new one
    api_tag: str | None = None  # its group in the OpenAPI document, if that is not its collection
    api_notes: str = ""  # what that document says about saving one


SITE_DATA = Kind("site_data", "site-data", SiteDataDocument, name_field="key")
TEMPLATE = Kind("template", "templates", None, TemplateFileName, name_field="path")
JOB = Kind("job", "hooks", Job, JobName)

ENTITY = LibraryKind(
    name="entity",
    collection="entities",
    model=Entity,
    reference=EntityName,
    api_tag="records",
    api_notes=(
        "A changed schema applies to later writes. A field can become `unique` only if no two records share it. "
        "An entity can be deleted only while it has no records."
    ),
    example="""\
kind: entity
name: person
schema:
  type: object
  required: [email]
  properties:
    email: {type: string}
    name: {type: string}
unique: [email]
""",
)

OPERATION = LibraryKind(
    name="operation",
    collection="operations",
    model=Operation,
    reference=OperationName,
    api_tag="processes",
    example="""\
kind: operation
name: content.publish
description: The CMS asks before it publishes an article
""",
)

AGENT = LibraryKind(
    name="agent",
    collection="agents",
    model=Agent,
    reference=AgentName,
    api_notes="`api_key` is the name of a site data key, and not the key itself.",
    example="""\
kind: agent
name: triage
provider: openai  # or anthropic
model: your-model
api_key: model-api-key  # the site data key that holds it
instructions: You sort the enquiries that a shop gets.
""",
)

CONNECTION = LibraryKind(
    name="connection",
    collection="connections",
    model=Connection,
    reference=ConnectionName,
    api_notes="A change applies to each later attempt, those of waiting calls too.",
    example="""\
kind: connection
name: crm
url: https://crm.example/v2
headers:
  Authorization: "Bearer {{ siteData.get('crm-key') }}"
rate: {limit: 10, per_seconds: 1}
""",
)

# In the order of saving: each comes after what it may refer to.
KINDS: tuple[Kind, ...] = (SITE_DATA, ENTITY, OPERATION, AGENT, TEMPLATE, CONNECTION, JOB)

KINDS_BY_NAME = {kind.name: kind for kind in KINDS}
LIBRARY_KINDS: list[LibraryKind[Any]] = [kind for kind in KINDS if isinstance(kind, LibraryKind)]
DOCUMENT_MODELS = {kind.name: kind.model for kind in KINDS if kind.model}  # by what a file may give in `kind`
