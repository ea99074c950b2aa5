"""Short ways to write a job and what has happened to it, so that each test reads given, when, then."""

from hookline.engine.decide import Perform, Plan, Skip, decide
from hookline.engine.evolve import fold
from hookline.features.installed.action_types import installed_action_types
from hookline.model.entries import ActionEnded, BatchCreated, Started, Status, Stop
from hookline.model.events import Event
from hookline.model.job import parse_job

CREATED = BatchCreated(0, "job", 1, Event("acme", "manual", "test", 0, "0" * 32))
RENDER = "render_template"


def render(name, **settings):
    return {"name": name, "type": RENDER, "template": "", **settings}


def stop(name):
    return {"name": name, "type": "stop"}


def condition(name, *branches, otherwise=None):
    written = [{"expression": "true", "actions": actions} for actions in branches]
    return {"name": name, "type": "condition", "branches": written, "else": otherwise}


def plan(*actions, on_error=(), in_loop=False):
    written = {"name": "job", "trigger": {"type": "job"}, "actions": list(actions), "on_error": list(on_error)}
    job = parse_job(written, installed_action_types())
    return Plan(job.actions, job.on_error, in_loop)


def given(*entries):
    """The state of a batch that started, and then logged these."""
    return fold([CREATED, Started(1), *entries])


def succeeded(name, result=None, type=RENDER):
    return ActionEnded(2, name, type, Status.SUCCESS, result)


def failed(name, error="it broke"):
    return ActionEnded(2, name, RENDER, Status.ERROR, error=error)


def skipped(name, type=RENDER):
    return ActionEnded(2, name, type, Status.SKIPPED)


def chose(name, branch):
    return succeeded(name, {"branch": branch}, "condition")


def stopped(name, status=Status.SUCCESS, message=None, at_once=False):
    return ActionEnded(2, name, "stop", Status.SUCCESS, stop=Stop(status, message, at_once))


def next_step(actions, state):
    """As words ("run a", "skip a"), or the step itself if it names no action."""
    step = decide(actions, state)
    return f"{type(step).__name__.lower()} {step.action.name}" if isinstance(step, Perform | Skip) else step
