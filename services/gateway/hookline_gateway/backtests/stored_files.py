"""Which of the tenant's files a replayed job may read. They are as they are now: the log does not keep them."""

from collections.abc import Sequence

from hookline.core.catalog.search import settings_in
from hookline.features.files import StoredFile
from hookline.model.events import Event
from hookline.model.files import has_allowed_characters
from hookline.model.job import Job
from hookline_gateway.backtests.recording import PastReader

MOST_FILES = 200  # for each name

_NAMING_SETTINGS = {"files", "attachments", "criteria"}
_READING_TYPES = {"merge_files", "merge_pdfs", "send_email"}


class StoredFiles:
    def __init__(self, past: PastReader, jobs: Sequence[Job]) -> None:
        self._past = past
        written = [
            value
            for job in jobs
            for action, _ in job.walk()
            if action.type in _READING_TYPES
            for path, value in settings_in(action)
            if isinstance(value, str) and path.partition(".")[0] in _NAMING_SETTINGS
        ]
        self._reads_files = bool(written)
        starts = {line.partition("{")[0].strip() for text in written for line in text.splitlines()}
        self._prefixes = {f"/{start.removeprefix('/')}" for start in starts if "/" in start} - {"/", "/batches/"}
        self._named: dict[str, StoredFile] | None = None

    async def for_event(self, event: Event) -> list[StoredFile]:
        """The files that the event names, and those that start with the fixed part of a file name in the job."""
        if not self._reads_files:
            return []
        if self._named is None:
            self._named = await self._starting_with(self._prefixes)
        texts = (value for _, value in settings_in(event.payload) if isinstance(value, str) and value.startswith("/"))
        names = [text for text in texts if has_allowed_characters(text)][:MOST_FILES]
        return list((self._named | await self._past.files(names)).values())

    async def _starting_with(self, prefixes: set[str]) -> dict[str, StoredFile]:
        return {
            file.name: file
            for prefix in filter(has_allowed_characters, prefixes)
            for file in await self._past.files_under(prefix, MOST_FILES)
        }
