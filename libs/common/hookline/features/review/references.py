"""Warns of references to definitions that do not exist, and to results that an action cannot read."""

from collections.abc import Iterator
from functools import cached_property
from itertools import filterfalse

from hookline.core.catalog.search import Neighbours
from hookline.model.action import Action, Notice, Place
from hookline.model.auth import StandardWebhooks
from hookline.model.definition import nearest
from hookline.model.fields import ActionName, JobName, Reference, TemplateFileName, is_templated, show_credential_key
from hookline.model.job import Job
from hookline.model.schedule import ScheduleTrigger


def no_such(name: Reference) -> str:
    return f"there is no {name.kind} {name!r:.200}; create it, or mend the name"


def missing_definition(name: Reference, job: Job, neighbours: Neighbours) -> Iterator[str]:
    if isinstance(name, JobName) and (name == job.name or name in neighbours.jobs):
        exists = True
    elif isinstance(name, TemplateFileName):
        exists = name.removeprefix("/") in neighbours.templates
    else:
        exists = name.removeprefix("/") in neighbours.names.get(type(name), ())
    if not exists and "{" not in name:  # a templated name is known only once it is rendered
        yield no_such(name)


def missing_site_data(key: str, neighbours: Neighbours, *, is_credential: bool = False) -> Iterator[str]:
    if neighbours.site_data is None or key in neighbours.site_data:
        return
    message = f"there is no site data {show_credential_key(key) if is_credential else repr(key[:100])}"
    if meant := nearest(key, neighbours.site_data):
        yield f"{message}; did you mean {meant!r}?"
    elif is_credential:
        yield f"{message}; save the value as secret site data, and give its key here"
    else:
        yield f"{message}; create it, or mend the name"


def on_signing_secrets(path: str, auth: StandardWebhooks, neighbours: Neighbours) -> Iterator[Notice]:
    for key in filterfalse(is_templated, auth.keys):
        for message in missing_site_data(key, neighbours, is_credential=True):
            yield Notice("unknown_reference", f"{path}.secret", message)


class Results:
    """Which of a job's actions can read the result of which."""

    def __init__(self, job: Job) -> None:
        self._job = job

    @cached_property
    def _places(self) -> dict[str, tuple[int, Place]]:
        return {action.name: (rank, place) for rank, (action, place) in enumerate(self._job.walk())}

    def unreadable(self, name: str, reader: Action | None, setting: str) -> Iterator[str]:
        """`reader` is None for a setting of the job itself."""
        if name not in self._places:
            meant = nearest(name, self._places)
            yield f"there is no action {name!r:.200}; did you mean {meant!r}?" if meant else no_such(ActionName(name))
            return
        rank, place = self._places[name]
        reader_rank, reader_place = self._places[reader.name] if reader else (-1, None)
        reader_path = f"{reader_place.path}." if reader_place else ""
        loop_path = self._places[place.loop.name][1].path if place.loop and place.loop.name in self._places else None
        if setting in ("collect", "until") and place.path.startswith(reader_path):
            return
        if reader is None and setting.partition(".")[0] == "output":
            reader_rank = len(self._places)
            if isinstance(trigger := self._job.trigger, ScheduleTrigger) and trigger.has_elements:
                yield f"with a batch_size over 1, the result of {name!r} stays with each item; set input_as_list"
                return
        if fork := self._parallel_between(place.path, reader_path):
            yield f"action {name!r} is in another branch of {fork!r}, so its result is seen only after that action"
        elif rank >= reader_rank and not self._job.actions_by_name[name].once:
            yield f"action {name!r} has not run yet at this point, so it has no result; move it ahead"
        elif place.loop and loop_path and not reader_path.startswith(f"{loop_path}."):
            yield f"the result of {name!r} stays inside the loop {place.loop.name!r}; give that loop a collect"

    def _parallel_between(self, one: str, other: str) -> str | None:
        """The `parallel` that has these two paths in different branches, if any."""
        for name, (_, place) in self._places.items():
            prefix = f"{place.path}.branches."
            if one.startswith(prefix) and other.startswith(prefix) and self._job.actions_by_name[name].element_rules():
                first, second = (path.removeprefix(prefix).partition(".")[0] for path in (one, other))
                if first != second:
                    return name
        return None
