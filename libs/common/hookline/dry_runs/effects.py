"""What a job would have done, as values that can be compared and shown."""

import contextlib
from typing import NamedTuple

from hookline.adapters.blobs import FileStore
from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.http.bodies import decode_text, media_type, parse_form
from hookline.adapters.http.exchange import Request, Streamed
from hookline.adapters.vault import Vault
from hookline.core.actions.context import ActionContext
from hookline.dry_runs.reports import EffectKind
from hookline.engine.state import State
from hookline.features.files import StoredFile
from hookline.features.mail.rows import AddMessage
from hookline.features.records.store import WriteRecord
from hookline.model.codec import Decoder
from hookline.model.emitted import Emitted
from hookline.model.entries import Status
from hookline.model.errors import MalformedError
from hookline.model.files import shown_name
from hookline.model.mail import Address, Content, Mail
from hookline.model.values import MASK, Json, JsonObject, load_json

MOST_SHOWN_FILE_BYTES = 256 << 10

_decode_content = Decoder[Content]("mail", Content)
_decode_mail = Decoder[Mail]("mail", Mail)


class ActionRef(NamedTuple):
    """Names the action that made a call or an effect, with its job and its stream."""

    job: str | None = None
    stream: str | None = None
    action: str | None = None


class Effect(NamedTuple):
    kind: EffectKind
    made_by: ActionRef
    real: JsonObject
    shown: JsonObject  # the same, with a mask for each value that was made from a secret


def request_effect(made_by: ActionRef, context: ActionContext, request: Request, logged: Json) -> Effect:
    """A request, less the headers that Hookline adds, which differ for each batch.

    `logged` is the request as the log has it, and shows what to mask.
    """
    logged = logged if isinstance(logged, dict) else {}
    logged_headers = logged.get("headers") or {}
    own = {"Idempotency-Key": context.idempotency_key, "traceparent": context.traceparent}
    added = {name for name, value in own.items() if logged_headers.get(name) == value}
    headers = {name: value for name, value in request.headers.items() if name not in added}
    if "webhook-signature" in headers and "webhook-signature" not in logged_headers:
        unsigned = {name: value for name, value in headers.items() if name not in ("webhook-id", "webhook-timestamp")}
        own_id = {name: request.headers["webhook-id"] for name in logged_headers if name.lower() == "webhook-id"}
        headers = unsigned | own_id | {"webhook-signature": MASK}
    real: JsonObject = {"method": request.method, "url": request.url, "headers": _lower(headers)}
    content_type = real["headers"].get("content-type")
    if isinstance(request.body, Streamed):
        body = request.body.described
    else:
        body = {} if request.body is None else _body(_as_text(request.body, content_type), content_type)
    shown = {
        "method": logged.get("method", MASK),
        "url": MASK if logged.get("url", MASK) == MASK else request.url,
        "headers": _lower({name: logged_headers.get(name, MASK) for name in headers}),
    }
    shown |= dict.fromkeys(body, MASK) if logged.get("body", MASK) == MASK else body
    return Effect("request", made_by, real | body, shown)


def reply_effect(made_by: ActionRef, state: State, vault: Vault) -> Effect | None:
    for action in reversed(state.actions.values()):
        if action.type == "http_response" and action.status is Status.SUCCESS:
            tenant = state.batch.event.tenant
            real = _reply(vault.open(tenant, action.sealed) if action.sealed else action.result)
            shown = dict.fromkeys(real, MASK) if action.result == MASK else _reply(action.result)
            return Effect("reply", made_by, real, {key: shown.get(key, MASK) for key in real})
    return None


async def mail_effect(made_by: ActionRef, write: AddMessage, payloads: Payloads, vault: Vault) -> Effect:
    content = _decode_content(await payloads.unpack(write.content))
    real = _decode_mail(vault.open(write.message.tenant, content.sealed)) if content.sealed else content.shown
    return Effect("mail", made_by, _mail(real), _mail(content.shown))


def event_effect(made_by: ActionRef, tenant: str, event: Emitted, vault: Vault) -> Effect:
    shown = {"type": event.type, "subject": event.subject, "topic": event.topic, "key": event.key, "data": event.data}
    return Effect(
        "event", made_by, shown | {"data": vault.open(tenant, event.sealed)} if event.sealed else shown, shown
    )


def write_effect(made_by: ActionRef, write: WriteRecord, fire_events: bool, is_secret: bool) -> Effect:
    record = write.after or write.before
    assert record
    kind = "update" if write.before and write.after else "create" if write.after else "delete"
    real = {"type": kind, "entity": record.entity, "id": record.id, "data": record.data, "fire_events": fire_events}
    return Effect("write", made_by, real, real | {"data": MASK} if is_secret else real)


async def file_effect(made_by: ActionRef, file: StoredFile, files: FileStore, is_secret: bool) -> Effect:
    """A file in a batch's folder goes by its bare name. Short text is given whole, and anything else by its digest."""
    name = shown_name(file.name)
    real: JsonObject = {"name": name, "content_type": file.content_type, "size": file.size, "sha256": file.sha256}
    if file.size <= MOST_SHOWN_FILE_BYTES and file.content_type != "application/pdf":
        with contextlib.suppress(UnicodeDecodeError):
            real["content"] = (await files.get(file.key)).decode()
    return Effect("file", made_by, real, real | {"content": MASK, "sha256": MASK} if is_secret else real)


def _lower(headers: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _as_text(body: bytes, content_type: str | None) -> str:
    try:
        return decode_text(body, media_type(content_type))
    except MalformedError:
        return body.decode(errors="backslashreplace")


def _body(text: str, content_type: str | None) -> JsonObject:
    """The body, under the setting that a job would give it in: `json`, `form` or `body`."""
    media = media_type(content_type)
    if media.is_json:
        with contextlib.suppress(ValueError, RecursionError):
            value = load_json(text)
            return {"json": value}
    return {"form": parse_form(text)} if media.name == "application/x-www-form-urlencoded" else {"body": text}


def _reply(result: JsonObject) -> JsonObject:
    headers = _lower(result["headers"])
    return {"status": result["status"], "headers": headers, **_body(result["body"], headers.get("content-type"))}


def _mail(mail: Mail) -> JsonObject:
    def spelt(address: Address) -> str:
        return f"{address.name} <{address.email}>" if address.name else address.email

    heading = mail.heading
    return {
        **{name: [spelt(each) for each in getattr(heading, name)] for name in ("to", "cc", "bcc", "reply_to")},
        "from": spelt(heading.sender) if heading.sender else None,
        "subject": heading.subject,
        "format": mail.format,
        "body": mail.body,
        "attachments": [each.filename for each in heading.attachments],
    }
