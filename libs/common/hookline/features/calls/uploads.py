"""The bodies that are streamed from the file store: `file`, and `multipart`."""

import hashlib
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from hookline.adapters.blobs.store import CHUNK_BYTES
from hookline.adapters.http.exchange import Streamed
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.features.calls.form_fields import field_text, render_mapping
from hookline.features.files.named import find_named, read_file
from hookline.features.files.reading import StoredFile
from hookline.language.templates import Rendered
from hookline.model.error_codes import ErrorCode
from hookline.model.errors import LimitError
from hookline.model.files import shown_name
from hookline.model.masking import spellings
from hookline.model.values import Json, JsonObject
from hookline.sharing.holding import hold

MOST_PARTS = 1_000
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"})


class Upload(NamedTuple):
    body: Streamed
    content_type: str
    secret: bool  # its description read one


class _Part(NamedTuple):
    name: str
    content: str | StoredFile
    filename: str = ""

    @property
    def head(self) -> str:
        head = f'Content-Disposition: form-data; name="{self.name.translate(_IN_QUOTES)}"'
        if isinstance(self.content, StoredFile):
            head += f'; filename="{self.filename.translate(_IN_QUOTES)}"\r\nContent-Type: {self.content.content_type}'
        return head

    @property
    def described(self) -> Json:
        return self.content if isinstance(self.content, str) else _described(self.content) | {"filename": self.filename}


def multipart_faults(written: JsonObject) -> Iterator[tuple[str, str]]:
    for name, value in written.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, list) or (
                isinstance(item, dict) and not {"file"} <= item.keys() <= {"file", "filename"}
            ):
                yield name, "must be text, {file: NAME} with an optional filename, or a list of those"


async def file_upload(context: ActionContext, written: str) -> Upload:
    name = await context.render.line("file", written)
    [file] = await find_named(context, "file", [name])
    return Upload(await _streamed(context, [file], {"file": _described(file)}), file.content_type, name.secret)


async def multipart_upload(context: ActionContext, written: Json) -> Upload:
    parts, secret = await _render_parts(context, written)
    described: dict[str, list[Json]] = {}
    # A digest of the content cannot be part of it, and is the same for each attempt.
    digest = hashlib.sha256()
    for part in parts:
        described.setdefault(part.name, []).append(part.described)
        digest.update(_utf8(part.head + (part.content if isinstance(part.content, str) else part.content.sha256)))
    boundary = digest.hexdigest()[:40]
    pieces: list[bytes | StoredFile] = []
    for part in parts:
        content = _utf8(part.content) if isinstance(part.content, str) else part.content
        pieces += [_utf8(f"--{boundary}\r\n{part.head}\r\n\r\n"), content, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    fields = {name: values if len(values) > 1 else values[0] for name, values in described.items()}
    body = await _streamed(context, pieces, {"multipart": fields})
    return Upload(body, f"multipart/form-data; boundary={boundary}", secret)


async def _render_parts(context: ActionContext, written: Json) -> tuple[list[_Part], bool]:
    """Only a `{file}` that the job itself spells out is a file. Otherwise a sender's data could ask for any file."""
    fields, secret = await render_mapping(context, "multipart", written)
    parts: list[_Part] = []
    for name, value in fields.items():
        own = written.get(name) if isinstance(written, dict) else None
        specs = [item for item in (own if isinstance(own, list) else [own]) if isinstance(item, dict)]
        items = value if isinstance(value, list) else [value]
        if sum(isinstance(item, dict) for item in items) > len(specs) or any(isinstance(item, list) for item in items):
            message = (
                f"multipart.{name:.100} gave a mapping or a list in place of text; for JSON text use tojson, "
                "and for files write {file: ...}, whose template may give a list of names"
            )
            raise ActionError(message, code=ErrorCode.INVALID)
        for item in items:
            parts += (
                await _file_parts(context, name, item, secret)
                if isinstance(item, dict)
                else [_Part(name, field_text(item))]
            )
            if len(parts) > MOST_PARTS:
                raise LimitError(f"multipart is past the limit of {MOST_PARTS:,} parts")
    if secret:
        context.secrets += spellings([part.content for part in parts if isinstance(part.content, str)])
    return parts, secret


async def _file_parts(context: ActionContext, name: str, spec: JsonObject, secret: bool) -> list[_Part]:
    names, setting = spec.get("file", []), f"multipart.{name:.100}.file"  # `omit` drops the part
    names = names if isinstance(names, list) else [names]
    if not all(isinstance(each, str) for each in names):
        raise ActionError(f"{setting} must give a file's name, or a list of names", code=ErrorCode.INVALID)
    files = await find_named(context, setting, [Rendered(each, secret) for each in names[: MOST_PARTS + 1]])
    return [_Part(name, file, field_text(spec.get("filename")) or file.name.rpartition("/")[2]) for file in files]


async def _streamed(context: ActionContext, pieces: Sequence[bytes | StoredFile], described: JsonObject) -> Streamed:
    size = sum(len(piece) if isinstance(piece, bytes) else piece.size for piece in pieces)
    if sum(piece.size for piece in pieces if isinstance(piece, StoredFile)) > context.limits.max_upload_bytes:
        raise context.limits.exceeded("max_upload_bytes", "the size of the files to send")
    await hold(2 * min(size, CHUNK_BYTES))
    return Streamed(size, partial(_chunks, context, pieces), described)


async def _chunks(context: ActionContext, pieces: Sequence[bytes | StoredFile]) -> AsyncIterator[bytes]:
    for piece in pieces:
        if isinstance(piece, bytes):
            yield piece
        else:
            async for chunk in read_file(context, piece):
                yield chunk


def _described(file: StoredFile) -> JsonObject:
    return {"name": shown_name(file.name), "size": file.size, "sha256": file.sha256}


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
