"""Finds the faults that prevent a save. All of a job's faults are reported at once."""

from collections.abc import Collection, Iterator
from itertools import islice

from hookline.adapters.http.charsets import encoding_named
from hookline.features.schedules.saving import schedule_faults
from hookline.model.action import ActionTypes
from hookline.model.definition import NOT_BOTH
from hookline.model.errors import Fault, InvalidError
from hookline.model.ids import derived_id, is_name
from hookline.model.job import Job, parse_job
from hookline.model.limits import Limits
from hookline.model.values import Json, JsonObject

_MOST_ROUNDS = 6
_ACTION_LISTS = ("actions", "on_error", "on_cancel", "else")
# Tried in place of a faulty trigger. A rule that is broken with both is broken whatever the trigger was meant to be.
_STAND_IN_TRIGGERS = ({"type": "job"}, {"type": "operation", "name": "any", "when": "before"})


def accept_job(written: Json, types: ActionTypes, limits: Limits) -> Job:
    """The job, or an InvalidError with the path of each fault."""
    try:
        job = parse_job(written, types)
    except InvalidError as error:
        hidden = _hidden_faults(error.faults, written, types, limits) if isinstance(written, dict) else []
        raise InvalidError(list(dict.fromkeys([*error.faults, *hidden]))) from None
    if next(job.faults(limits), None) or next(_charset_faults(job), None):
        raise InvalidError(list(_broken_rules(job, limits)))
    return job


def check_template_path(path: str) -> None:
    segments = path.split("/")
    if len(path) > 500 or not path.isprintable() or "\\" in path or not all(part.strip(". ") for part in segments):
        raise InvalidError([Fault("path", f"must be a path such as hooks/emails/thanks.html, not {path!r:.200}")])


def _broken_rules(job: Job, limits: Limits) -> Iterator[Fault]:
    yield from job.faults(limits)
    yield from _charset_faults(job)
    yield from schedule_faults(job, {})


def _charset_faults(job: Job) -> Iterator[Fault]:
    if job.trigger.type == "web" and (label := job.trigger.charset) is not None and not encoding_named(label):
        yield Fault("trigger.charset", f"{label!r} is not a known charset, such as windows-1252 or shift_jis")


def _hidden_faults(faults: list[Fault], written: JsonObject, types: ActionTypes, limits: Limits) -> list[Fault]:
    """The rules that span settings need a job that parses, so they are tried on the job without its faulty parts."""
    if not any(fault.path.partition(".")[0] == "trigger" for fault in faults):
        return list(_faults_of_the_rest(faults, written, types, limits))
    elsewhere = [fault for fault in faults if fault.path.partition(".")[0] != "trigger"]
    first, second = (
        list(_faults_of_the_rest(elsewhere, written | {"trigger": trigger}, types, limits))
        for trigger in _STAND_IN_TRIGGERS
    )
    under_both = set(second)
    return [fault for fault in first if fault in under_both]


def _faults_of_the_rest(faults: list[Fault], written: Json, types: ActionTypes, limits: Limits) -> Iterator[Fault]:
    for _ in range(_MOST_ROUNDS):
        faulty = {_removable_part(written, fault.path) for fault in faults}
        written = {"name": _stand_in_name("name"), "actions": []} | _without(faulty, written, "")
        try:
            job = parse_job(written, types)
        except InvalidError as error:
            faults = error.faults
            # Any other fault may have been caused by removing the faulty parts.
            yield from (fault for fault in faults if NOT_BOTH in fault.message)
        else:
            yield from _broken_rules(job, limits)
            return


def _removable_part(value: Json, path: str) -> str:
    """The path of the innermost setting or action that exists along a fault's path."""
    keys = path.split(".")
    removable = 0
    for depth, key in enumerate(keys):
        if isinstance(value, dict) and key in value:
            value, removable = value[key], depth + 1
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
            removable = depth + 1 if keys[depth - 1] in _ACTION_LISTS else removable
        else:
            break
    return ".".join(islice(keys, removable))


def _without(faulty: Collection[str], value: Json, prefix: str) -> Json:
    """A faulty action is replaced, so that the others keep their paths."""
    if isinstance(value, dict):
        return {
            key: _without(faulty, item, f"{prefix}{key}.") for key, item in value.items() if prefix + key not in faulty
        }
    if isinstance(value, list):
        return [
            _stand_in(item, path) if (path := f"{prefix}{index}") in faulty else _without(faulty, item, f"{path}.")
            for index, item in enumerate(value)
        ]
    return value


def _stand_in(action: Json, path: str) -> JsonObject:
    name = action.get("name") if isinstance(action, dict) else None
    is_named = isinstance(name, str) and is_name(name)
    return {"name": name if is_named else _stand_in_name(path), "type": "render_template", "template": ""}


def _stand_in_name(path: str) -> str:
    return derived_id("stand-in", path)
