"""The action types that this installation has."""

from typing import get_args

from hookline.actions.condition import Condition
from hookline.actions.http_request import HttpRequest
from hookline.actions.http_response import HttpResponse
from hookline.actions.loop import LoopAction
from hookline.actions.render_template import RenderTemplate
from hookline.actions.stop import StopAction
from hookline.actions.trigger_job import TriggerJob
from hookline.model.action import ActionTypes

BUILT_IN = (Condition, HttpRequest, HttpResponse, LoopAction, RenderTemplate, StopAction, TriggerJob)


def installed_action_types() -> ActionTypes:
    return {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in BUILT_IN}
