"""A job as a flow: its trigger, and its actions with their branches and loops."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hookline.features.calls.polling import DEFAULT_EVERY_S
from hookline.features.waiting.wait_for_event import WEEK_S
from hookline.model.values import Json, JsonObject
from hookline_gateway.console.formatting import brief, duration

# An action is summarised by the first of these settings that it has.
_SUMMARY_SETTINGS = (
    *("to", "job", "agent", "entity", "filename", "template_file", "template", "source"),
    *("status", "message", "seconds", "until"),
)
_SIGNS = {"eq": "=", "ne": "≠", "gt": ">", "gte": "≥", "lt": "<", "lte": "≤", "exists": "exists:"}
_SITE_DATA = re.compile(r"""\{\{ *siteData\.get\(['"]([\w.-]+)['"]\) *\}\}""")
_MARKED_SETTINGS = {"continue_on_error": "continues on error", "sensitive": "sensitive", "once": "once"}


class Lane(NamedTuple):
    label: str
    steps: list["Step"]


class Step(NamedTuple):
    name: str
    type: str
    summary: str
    marks: list[str]
    branches: list[Lane]
    repeated: list["Step"]


class Flow(NamedTuple):
    trigger_type: str
    trigger: str
    conditions: list[str]
    gates: list[str]
    steps: list[Step]
    on_error: list[Step]
    cancel_on: list[str]
    on_cancel: list[Step]


def flow_of(job: JsonObject) -> Flow:
    """The flow of a job as it was written. The API must have found the job valid."""
    conditions = [_test(test) for test in job.get("conditions", ())]
    trigger = job["trigger"]
    return Flow(
        trigger["type"],
        trigger_summary(trigger),
        conditions,
        list(_gates(job)),
        _steps(job["actions"]),
        _steps(job.get("on_error")),
        [_pattern(each) for each in job.get("cancel_on", ())],
        _steps(job.get("on_cancel")),
    )


def _gates(job: JsonObject) -> Iterator[str]:
    """In the order in which a batch passes them."""
    if group := job.get("group"):
        yield f"group: {group['size']} events, or {_seconds(group['seconds'])}"
    if debounce := job.get("debounce"):
        most = f", at most {_seconds(debounce['max_seconds'])}" if debounce.get("max_seconds") else ""
        yield f"debounce: {_seconds(debounce['seconds'])}{most}"
    if concurrency := job.get("concurrency"):
        holds = ", a failure holds" if concurrency.get("on_error") == "hold" else ""
        yield f"concurrency: {concurrency['limit']}{holds}"
    if throttle := job.get("throttle"):
        yield f"throttle: {throttle['limit']} in {_seconds(throttle['per_seconds'])}"


def every_step(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for inner in (*(lane.steps for lane in step.branches), step.repeated):
            yield from every_step(inner)


def trigger_summary(trigger: JsonObject) -> str:
    before = "before " if trigger.get("when") == "before" else ""
    match trigger["type"]:
        case "web":
            return f"{', '.join(trigger.get('methods', ['POST'])).upper()} /{trigger['path'].strip('/')}"
        case "event":
            return str(trigger["event_type"])
        case "record":
            return f"{before}{trigger['entity']} {', '.join(trigger.get('events', ['changed']))}"
        case "operation":
            return f"{before}{trigger['name']}"
        case "schedule" if trigger.get("frequency") != "ignore":
            timing = trigger.get("cron") or trigger["frequency"].replace("_", " ")
            jitter = f", up to {trigger['jitter']:,} s later" if trigger.get("jitter") else ""
            return f"{timing} ({trigger.get('timezone', 'UTC')}){jitter}"
    return "when called"


def _steps(actions: list[JsonObject] | None) -> list[Step]:
    return [_step(action) for action in actions or ()]


def _step(action: JsonObject) -> Step:
    branches, repeated = [], []
    if action["type"] == "condition":
        branches = [Lane(f"if {_test(branch)}", _steps(branch["actions"])) for branch in action["branches"]]
        branches.append(Lane("else", _steps(action.get("else"))))
    if action["type"] == "parallel":
        branches = [Lane(f"branch {index}", _steps(each["actions"])) for index, each in enumerate(action["branches"])]
    if action["type"] == "loop":
        repeated = _steps(action["actions"])
    marks = [mark for setting, mark in _MARKED_SETTINGS.items() if action.get(setting)]
    if isinstance(retries := action.get("retries"), dict):
        marks.append(f"retries for {_seconds(retries['for_seconds'])}")
    elif retries:
        marks.append(f"retries: {retries}")
    if poll := action.get("poll"):
        marks.append(f"polls every {_seconds(poll.get('every', DEFAULT_EVERY_S))} until {brief(poll['until'], 60)}")
    if action["type"] == "loop" and action.get("until"):
        marks.append(f"until {brief(action['until'], 60)}")
    if action["type"] == "trigger_job" and action.get("wait") == "success":
        marks.append("waits for it")
    if action["type"] == "wait_for_event":
        marks.append(f"up to {_seconds(action.get('timeout', WEEK_S))}")
        marks += [f"looks back {_seconds(action['look_back'])}"] if action.get("look_back") else []
        marks += ["continues on timeout"] if action.get("on_timeout") == "continue" else []
    if action["type"] == "approval":
        marks += ["by mail"] if action.get("to") else []
        marks += [f"continues on {case}" for case in ("refusal", "timeout") if action.get(f"on_{case}") == "continue"]
    if action.get("published") is False:
        marks.append("unpublished")
    return Step(action["name"], action["type"], _summary(action), marks, branches, repeated)


def _seconds(setting: Json) -> str:
    return duration(1000 * setting) if isinstance(setting, int) else f"{brief(setting, 40)} s"


def _pattern(pattern: JsonObject) -> str:
    types = [pattern["event_type"]] if isinstance(pattern["event_type"], str) else pattern["event_type"]
    return brief(f"{' or '.join(types)} with {_criteria(pattern['match'])}")


def _summary(action: JsonObject) -> str:
    if action["type"] == "wait_for_event":
        return _pattern(action)
    if action["type"] == "emit_event":
        return brief(str(action["event_type"]) + (f" to {action['topic']}" if action.get("topic") else ""))
    if action["type"] == "approval" and action.get("message"):
        return brief(action["message"])
    if "url" in action:
        url = _SITE_DATA.sub(r"‹\1›", str(action["url"]))  # so that the path has room
        return brief(f"{action.get('method', 'GET')} {url}")
    return next((_in_words(action[name]) for name in _SUMMARY_SETTINGS if action.get(name)), "")


def _test(test: JsonObject) -> str:
    return brief(test.get("expression") or test.get("template") or _criteria(test.get("criteria")))


def _criteria(criteria: Json) -> str:
    if not isinstance(criteria, dict):
        return brief(criteria)
    return " and ".join(
        f"{field} {_SIGNS.get(operator, operator)} {brief(operand)}"
        for field, wanted in criteria.items()
        for operator, operand in (wanted if isinstance(wanted, dict) else {"eq": wanted}).items()
    )


def _in_words(setting: Json) -> str:
    if isinstance(setting, dict):
        return brief(", ".join(f"{name}: {_in_words(value)}".removesuffix(": ") for name, value in setting.items()))
    return brief(setting)
