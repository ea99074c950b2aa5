"""All that a package needs to add action types. These names are stable; see docs/reference/extensions.md."""

from hookline.adapters.http.exchange import Request, RequestError, Response
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, Outcome, Pause, TryAgain, Wait, shown
from hookline.language.templates import Rendered
from hookline.model.action import Notice, Place
from hookline.model.errors import Fault
from hookline.model.fields import Expression, Number, Template, ValueSetting, within
from hookline.model.values import Json, dump_json, load_json, show_json

__all__ = [
    "ActionContext",
    "ActionError",
    "ActionType",
    "Done",
    "Expression",
    "Fault",
    "Json",
    "Notice",
    "Number",
    "Outcome",
    "Pause",
    "Place",
    "Rendered",
    "Request",
    "RequestError",
    "Response",
    "Template",
    "TryAgain",
    "ValueSetting",
    "Wait",
    "dump_json",
    "load_json",
    "show_json",
    "shown",
    "within",
]
