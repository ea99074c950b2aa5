"""Which of the tenant's files a replayed job may read. They are as they are now: the log does not keep them."""

import re
from collections.abc import Sequence

from hookline.core.catalog.search import settings_in
from hookline.features.files import StoredFile
from hookline.model.events import Event
from hookline.model.files import has_allowed_characters
from hookline.model.job import Job
from hookline_gateway.backtests.recording import PastReader

MOST_FILES = 200  # for each name

# For each type of action that reads files, the paths of the settings that name them.
_IN_A_REQUEST = r"file|multipart\..*\.file(\.\d+)?"
_NAMING_SETTINGS = {
    **dict.fromkeys(("merge_files", "merge_pdfs", "send_email"), r"(files|attachments|criteria)(\..*)?"),
    "http_request": _IN_A_REQUEST,
    "loop": rf"source\.(file|request\.({_IN_A_REQUEST}))",
}


class StoredFiles:
    def __init__(self, past: PastReader, jobs: Sequence[Job]) -> None:
        self._past = past
        written = [
            value
            for job in jobs
            for action, _ in job.walk()
            if action.type in _NAMING_SETTINGS
            for path, value in settings_in(action)
            if isinstance(value, str) and re.fullmatch(_NAMING_SETTINGS[action.type], path)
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
