"""A web request's body as its event's data."""

from collections.abc import Mapping
from contextlib import suppress
from email.message import Message

from hookline.adapters.http.bodies import MediaType, NotTextError, decode_text, media_type, parse_json, parse_text
from hookline.features.files.content_types import extension_for
from hookline.model.errors import MalformedError
from hookline.model.limits import Limits
from hookline.model.triggers import WebAuth
from hookline.model.values import Json

_SEND_JSON_IN_A_FORM = ("github", "slack")


def web_text(body: bytes, media: MediaType) -> str:
    try:
        return decode_text(body, media)
    except NotTextError as error:
        advice = "" if media.charset else " or in the trigger's charset"
        raise MalformedError(f"{error}{advice}. To take a file, set binary: true on the trigger") from None


def name_of_body(headers: Mapping[str, str]) -> str:
    """For a body that is saved as a file: its sender's name for it, or else one that says its type."""
    disposition = Message()
    disposition["Content-Disposition"] = headers.get("content-disposition", "")
    return disposition.get_filename() or f"file{extension_for(media_type(headers.get('content-type')).name)}"


def with_charset(media: MediaType, charset: str | None) -> MediaType:
    return media._replace(charset=charset) if charset and not media.charset else media


def web_data(text: str, media: MediaType, auth: WebAuth, limits: Limits) -> Json:
    """GitHub and Slack wrap their JSON in a form's `payload`. The data is then that JSON, plus the form's fields."""
    data = parse_text(text, media, limits)
    if media.is_form and auth.type in _SEND_JSON_IN_A_FORM and data and isinstance(data.get("payload"), str):
        with suppress(MalformedError):  # another sender may sign in the same way, and mean plain text
            if isinstance(wrapped := parse_json(data["payload"], limits), dict):
                return wrapped | data
    return data
