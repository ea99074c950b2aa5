"""Jobs and the kinds of the library as YAML, with their comments and layout."""

from functools import partial
from typing import Annotated, Any

from fastapi import Path, Request
from pydantic import Field
from typing_extensions import TypedDict

from hookline.core.catalog import definitions
from hookline.dry_runs.definitions import read_documents
from hookline.model.definition import Definition
from hookline.model.errors import Fault, InvalidError, NotFoundError
from hookline.model.kinds import JOB, Kind, LibraryKind
from hookline.sharing.heavy import run_in_turn
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.replies import Versioned, Warnings, version_fields, warnings_field
from hookline_gateway.api.definitions.sources import KINDS_WITH_SOURCE, GivenSource, Source
from hookline_gateway.api.protocol.exchange import OR_CREATED, Reply, Router, read_as, reply, takes
from hookline_gateway.api.protocol.preconditions import etag

router = Router()


class SourceToSave(Definition):
    text: str = Field(description="One definition, as YAML")
    tests: str | None = Field(default=None, description="Of a job: the text of a test file. Left out, they stay")


class DefinitionText(TypedDict):
    """If not `as_written`, the version was saved as JSON, and `text` is generated from its settings."""

    version: int
    text: str
    as_written: bool
    tests: str


class SavedDefinitionText(Versioned, Warnings):
    name: str


def _source_reply(source: Source) -> Reply[DefinitionText]:
    view = DefinitionText(version=source.version, text=source.text, as_written=source.is_as_written, tests=source.tests)
    return reply(view, headers=etag(source.tag))


def _add_routes(kind: Kind) -> None:
    path = f"/{kind.collection}/{{name}}/source"
    tags: list[Any] = [(isinstance(kind, LibraryKind) and kind.api_tag) or kind.collection]

    @router.get(path, name=f"get_{kind.name}_source", tags=tags)
    async def get_source(caller: Admin, name: str) -> Reply[DefinitionText]:
        return _source_reply(await caller.editor.sources.current(await caller.catalog(), kind, name))

    @router.put(
        path, name=f"save_{kind.name}_source", tags=tags, openapi_extra=takes(SourceToSave), responses=OR_CREATED
    )
    async def save_source(caller: Admin, name: str, request: Request) -> Reply[SavedDefinitionText]:
        """Saves the definition that the text holds, and keeps the text. Only changed settings make a new version."""
        asked = await read_as(SourceToSave, request)
        if asked.tests is not None and kind is not JOB:
            raise InvalidError([Fault("tests", "only a job has tests")])
        text = asked.text.removeprefix("\ufeff").replace("\r\n", "\n")
        documents = await run_in_turn(caller.tenant, partial(read_documents, text, caller.runtime.settings, "text"))
        if len(documents) != 1:
            raise InvalidError([Fault("text", f"must hold one {kind.noun}, not {len(documents)} documents")])
        saved = await caller.editor.save(caller.tenant, kind, name, documents[0].value, GivenSource(text, asked.tests))
        warnings = await warnings_field(saved.catalog, kind, name, saved.draft.parsed)
        return reply({"name": name, **version_fields(saved.row), **warnings}, 201 if saved.created else 200)


for _kind in KINDS_WITH_SOURCE:
    _add_routes(_kind)


@router.get("/hooks/{name}/versions/{version}/source", tags=["hooks"])
async def get_job_version_source(
    caller: Admin, name: str, version: Annotated[int, Path(ge=1, lt=2**31)]
) -> Reply[DefinitionText]:
    """`tests` are the job's present ones."""
    catalog = await caller.catalog()
    catalog.row(JOB, name)
    found = await definitions.versions(caller.runtime.database, caller.tenant, name, version, 1)
    if not found or found[0].version != version:
        raise NotFoundError(f"job {name!r} has no version {version}")
    return _source_reply(await caller.editor.sources.read(catalog, JOB, name, version, found[0].body))
