"""Reads a definition's source, and works out what a save must write to keep it."""

import hashlib
from functools import partial
from typing import Any, NamedTuple

from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.texts import PutText, TextKey, read_text
from hookline.features.definitions.rules import Draft
from hookline.features.definitions.source_text import generated_text, with_active, without_secrets
from hookline.model.job import Job
from hookline.model.kinds import JOB, LIBRARY_KINDS, Kind
from hookline.model.limits import Limits
from hookline.model.masking import masked
from hookline.model.values import dump_json, load_json
from hookline.sharing.heavy import run_in_turn

# Not site data, whose text may hold a secret, nor template files, which are nothing but their text.
KINDS_WITH_SOURCE: tuple[Kind, ...] = (JOB, *LIBRARY_KINDS)


class GivenSource(NamedTuple):
    text: str
    tests: str | None  # None leaves them as they are


class Source(NamedTuple):
    version: int
    text: str
    is_as_written: bool  # otherwise it is generated from the settings
    tests: str

    @property
    def tag(self) -> str:
        """For the ETag. Comments and tests can change within one version."""
        return f"{self.version}-{hashlib.sha256(dump_json([self.text, self.tests]).encode()).hexdigest()[:12]}"


class Sources:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database = database
        self._limits = limits

    async def read(self, catalog: Catalog, kind: Kind, name: str, version: int, body: str) -> Source:
        """It is masked again, since a value may have become a secret after it was saved."""
        text = await read_text(self._database, TextKey.of_version(catalog, kind, name, version))
        tests = await read_text(self._database, TextKey.of_tests(catalog, name)) if kind is JOB else None
        secrets = catalog.secret_texts

        def source() -> Source:
            stored = load_json(body)
            kept = text and without_secrets(text, stored, secrets, self._limits)
            return Source(version, kept or generated_text(kind.name, stored), bool(kept), masked(tests or "", secrets))

        return await run_in_turn(catalog.name, source)

    async def current(self, catalog: Catalog, kind: Kind, name: str) -> Source:
        row = catalog.row(kind, name)
        return await self.read(catalog, kind, name, row.version, row.body or "{}")

    async def writes(self, catalog: Catalog, draft: Draft[Any], version: int, given: GivenSource) -> list[PutText]:
        """None for what is stored already."""
        hide = partial(without_secrets, given.text, draft.written, catalog.secret_texts, self._limits)
        key = TextKey.of_version(catalog, draft.kind, draft.name, version)
        wanted = [PutText(key, await run_in_turn(catalog.name, hide))]
        if given.tests is not None:
            tests = catalog.masked(given.tests) if given.tests.strip() else None
            wanted.append(PutText(TextKey.of_tests(catalog, draft.name), tests))
        return [write for write in wanted if write.text != await read_text(self._database, write.key)]

    async def carried_over(self, catalog: Catalog, draft: Draft[Any]) -> GivenSource | None:
        """For a save without a text: that of the version before, if the job is only being switched on or off."""
        if draft.kind is not JOB or (old := catalog.jobs.get(draft.name)) is None:
            return None
        if old.job.active == (active := draft.parsed.active):
            return None
        if not (text := await read_text(self._database, TextKey.of_version(catalog, JOB, draft.name, old.version))):
            return None

        def switched() -> str | None:
            is_only_switched = _settings(old.job) == _settings(draft.parsed)
            return with_active(text, active, self._limits) if is_only_switched else None

        carried = await run_in_turn(catalog.name, switched)
        return GivenSource(carried, None) if carried else None


def removals(catalog: Catalog, kind: Kind, name: str) -> list[PutText]:
    """What goes with a deleted definition. A job's versions stay, and so do their texts."""
    if kind is JOB:
        return [PutText(TextKey.of_tests(catalog, name), None)]
    return [PutText(TextKey.of_version(catalog, kind, name, 0), None)] if kind in KINDS_WITH_SOURCE else []


def _settings(job: Job) -> str:
    return dump_json(job.model_dump(exclude={"active"}))
