"""A web request's body as its event's data."""

from contextlib import suppress

from hookline.adapters.http.bodies import MediaType, parse_json, parse_text
from hookline.model.errors import MalformedError
from hookline.model.limits import Limits
from hookline.model.triggers import WebAuth
from hookline.model.values import Json

_SEND_JSON_IN_A_FORM = ("github", "slack")


def web_data(text: str, media: MediaType, auth: WebAuth, limits: Limits) -> Json:
    """GitHub and Slack wrap their JSON in a form's `payload`. The data is then that JSON, plus the form's fields."""
    data = parse_text(text, media, limits)
    if media.is_form and auth.type in _SEND_JSON_IN_A_FORM and data and isinstance(data.get("payload"), str):
        with suppress(MalformedError):  # another sender may sign in the same way, and mean plain text
            if isinstance(wrapped := parse_json(data["payload"], limits), dict):
                return wrapped | data
    return data
