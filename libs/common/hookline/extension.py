"""All that a package needs to add action types. These names are stable; see docs/extensions.md."""

from hookline.actions.base import ActionType
from hookline.actions.context import ActionContext
from hookline.actions.outcomes import ActionError, Done, Outcome, Pause, TryAgain, Wait, shown
from hookline.http.client import Request, RequestError, Response
from hookline.model.action import Notice, Place
from hookline.model.errors import Fault
from hookline.model.fields import Expression, Number, Template, ValueSetting, within
from hookline.model.values import Json, dump_json, load_json, show_json
from hookline.templates import Rendered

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
