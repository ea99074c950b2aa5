"""The names that templates can use, where each is available, and its members."""

from collections.abc import Callable, Collection, Iterator
from inspect import Parameter, signature

from hookline.core.streams.scope import EventView, RunData, SiteDataView
from hookline.language.templates import Exposed
from hookline.language.templates.functions import FUNCTIONS
from hookline.language.templates.usage import Access, Call
from hookline.model.action import Place
from hookline.model.definition import nearest
from hookline.model.job import Job
from hookline.model.schedule import ScheduleTrigger

_EVERYWHERE = frozenset({"event", "siteData", "batch", "run", *FUNCTIONS})
_IN_LOOP = ("loopElement", "loopRecord", "loopIndex")
_OF_PAGE = ("responseCode", "responseHeaders", "responseData", "responseBody")

# The names that are not available everywhere, each with where it is.
SEEN_ONLY = {
    "runData": "outside a source's next",
    "error": "in on_error",
    "process": "in the actions of a before job",
    "setMatching": "in the template of a condition or a branch",
    "loopHelper": "in a loop's source.template",
    **dict.fromkeys(_IN_LOOP, "in the actions of a loop, and its collect and until"),
    **dict.fromkeys(
        _OF_PAGE, "in a loop's source.next and a request's poll.until; elsewhere it is a key of runData.get('action')"
    ),
}

OBJECTS: dict[str, type[Exposed]] = {"event": EventView, "runData": RunData, "siteData": SiteDataView}

# The keys of each mapping that has fixed ones, by the expression that gives the mapping.
KEYS = {
    "batch": ("id", "index"),
    "error": ("action", "message", "code"),
    "run": ("id", "scheduled_at"),
    "process": ("id", "round"),
    "event.getRequest()": ("method", "path", "params", "query", "headers", "body"),
    "event.getRecord()": ("id", "entity", "data", "published", "version", "created_at", "updated_at"),
}


def names_at(job: Job, place: Place | None, setting: str) -> frozenset[str]:
    """`setting` is a path from the action at `place` or, with none, from the job."""
    if setting in ("source.next", "source.next_query", "source.next_json"):
        return _EVERYWHERE.union(_OF_PAGE)
    names = ["runData"]
    if setting.startswith(("conditions.", "branches.")) and setting.endswith(".template"):
        names.append("setMatching")
    if setting == "source.template":
        names.append("loopHelper")
    if setting == "poll.until":
        names += [*_OF_PAGE, "responseCookies"]
    if place is None:
        is_per_element = isinstance(job.trigger, ScheduleTrigger) and job.trigger.has_elements
        return _EVERYWHERE.union(names, _IN_LOOP if is_per_element else ())
    if place.loop or is_at_end_of_element(job, place, setting):
        names += _IN_LOOP
    if place.path.startswith("on_error."):
        names.append("error")
    if job.is_before:
        names.append("process")
    return _EVERYWHERE.union(names)


def is_at_end_of_element(job: Job, place: Place, setting: str) -> bool:
    """Whether it is a loop's `collect` or `until`. A delay has an `until` too."""
    return setting in ("collect", "until") and any(
        action.element_rules() for action, at in job.walk() if at.path == place.path
    )


def unknown_name(name: str, known: Collection[str]) -> str:
    if name in SEEN_ONLY:
        return f"{name} has no value here: it is seen only {SEEN_ONLY[name]}"
    meant = nearest(name, known)
    advice = f"did you mean {meant!r}?" if meant else f"a field of the data is event.getData().{name:.100}"
    return f"there is no name {name!r:.100}; {advice}"


def misuses(access: Access) -> Iterator[str]:
    """What is wrong with this use of a built-in name: an unknown key or member, or a wrong call."""
    name = access.name
    match access.steps:
        case (str(key), *_) if name in KEYS:
            yield from _unknown_key(name, key)
        case (str(member), *rest) if name in OBJECTS and member not in OBJECTS[name].exposed:
            yield _unknown_member(name, member, is_called=bool(rest) and isinstance(rest[0], Call))
        case (str(member),) | (str(member), str(), *_) if name in OBJECTS:
            yield f"{name}.{member} is a function; call it, with ( and )"
        case (str(member), Call(arguments), *rest) if name in OBJECTS:
            kind = OBJECTS[name]
            if len(arguments) not in (counts := _argument_counts(getattr(kind, kind.exposed[member]))):
                takes = ("no arguments", "one argument")[counts[-1]] if counts[-1] < 2 else f"{counts[-1]} arguments"
                yield f"{name}.{member}() takes {takes}, not {len(arguments)}"
            elif rest and isinstance(rest[0], str):
                yield from _unknown_key(f"{name}.{member}()", rest[0])


def _unknown_key(mapping: str, key: str) -> Iterator[str]:
    if key not in (keys := KEYS.get(mapping, (key,))):
        meant = nearest(key, keys) or (f"data.{key:.100}" if "data" in keys else None)
        advice = f"did you mean {meant!r}?" if meant else f"it has {', '.join(keys)}"
        yield f"{mapping} has no key {key!r:.100}; {advice}"


def _unknown_member(name: str, member: str, is_called: bool) -> str:
    members = OBJECTS[name].exposed
    if "get" in members and not is_called:
        advice = f"write {name}.get({member!r:.100})"
    elif meant := nearest(member if is_called else f"get{member.title()}", members):
        advice = f"did you mean {name}.{meant}()?"
    else:
        advice = f"it has {', '.join(f'{each}()' for each in members)}"
    return f"there is no {name}.{member:.100}; {advice}"


def _argument_counts(method: Callable[..., object]) -> range:
    _, *parameters = signature(method).parameters.values()
    return range(sum(each.default is Parameter.empty for each in parameters), len(parameters) + 1)
