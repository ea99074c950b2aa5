"""Bodies that stream into the file store: a file's own, and a multipart form."""

from collections.abc import AsyncIterable, AsyncIterator

from fastapi import Request

from hookline.adapters.blobs import FileStore, prepended
from hookline.adapters.clock import Clock
from hookline.adapters.http.bodies import decode_text, media_type
from hookline.adapters.http.receiving import stream_limited
from hookline.core.journal.journal import Journal
from hookline.features.files import BlobWriter, NameFile
from hookline.model.errors import MalformedError
from hookline.model.files import upload_name
from hookline.model.limits import Limits
from hookline.model.values import Json
from hookline_gateway.api.protocol.multipart import Part, read_parts
from hookline_gateway.gateway import gateway_of

UPLOAD_DAYS = 30


def upload_chunks(request: Request, what: str = "the upload") -> AsyncIterator[bytes]:
    """The body, decompressed and held to `max_upload_bytes`. An error calls it `what`."""
    limits = gateway_of(request).runtime.settings
    encoding, length = request.headers.get("content-encoding"), request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limits.max_upload_bytes:
        raise limits.exceeded("max_upload_bytes", what)
    return stream_limited(request.stream(), encoding, limits, "max_upload_bytes", what)


async def save_form(
    files: FileStore,
    journal: Journal,
    clock: Clock,
    limits: Limits,
    tenant: str,
    content_type: str,
    chunks: AsyncIterable[bytes],
) -> Json:
    """The form as data, with a file record for each file. The files get their names together, or none does."""
    form = _Form(files, journal, clock, limits, tenant)
    values: dict[str, list[Json]] = {}
    async for part in read_parts(content_type, chunks):
        value = await (form.field(part) if part.head.filename is None else form.file(part))
        values.setdefault(part.head.name, []).append(value)
    if form.namings:
        await journal.commit(form.namings)
    return {name: repeats if len(repeats) > 1 else repeats[0] for name, repeats in values.items()} or None


class _Form:
    def __init__(self, files: FileStore, journal: Journal, clock: Clock, limits: Limits, tenant: str) -> None:
        self.namings: list[NameFile] = []
        self._clock = clock
        self._limits = limits
        self._blobs = BlobWriter(tenant, files, journal, clock)
        self._room_bytes = self._limits.max_body_bytes

    async def field(self, part: Part) -> str:
        content = bytearray()
        async for chunk in part.chunks:
            self._room_bytes -= len(chunk)
            if self._room_bytes < 0:
                raise self._limits.exceeded("max_body_bytes", "the text of the form's fields")
            content += chunk
        try:
            return decode_text(bytes(content), media_type(part.head.content_type))
        except MalformedError as error:
            raise MalformedError(f"the field {part.head.name!r:.100}, which has no filename: {error}") from None

    async def file(self, part: Part) -> Json:
        first = await anext(part.chunks, None)
        if first is None and not part.head.filename:  # as a browser sends a file input that was left empty
            return None
        name = upload_name(self._clock.new_id(), part.head.filename or "")
        naming = await self._blobs.write(
            name, prepended(first or b"", part.chunks), part.head.content_type, UPLOAD_DAYS
        )
        self.namings.append(naming)
        return naming.file.as_json()
