"""What every action has in common, whatever its type."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Protocol

from msgspec import Struct
from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo

from hookline.model.definition import Definition, pick_by_type
from hookline.model.errors import Fault
from hookline.model.events import Change
from hookline.model.fields import Name
from hookline.model.levels import Feature
from hookline.model.triggers import Trigger
from hookline.model.values import Json


class Notice(NamedTuple):
    """A warning on save. The job is saved all the same."""

    code: str
    path: str
    message: str


class EnclosingJob(Protocol):
    """What an action can read of the job that it belongs to."""

    @property
    def name(self) -> str: ...

    @property
    def trigger(self) -> Trigger: ...

    @property
    def synchronous(self) -> bool: ...

    @property
    def is_before(self) -> bool: ...

    @property
    def actions_by_name(self) -> Mapping[str, "Action"]: ...

    def walk(self) -> Iterator[tuple["Action", "Place"]]: ...


class Place(NamedTuple):
    """Where an action stands in its job."""

    job: EnclosingJob
    path: str
    depth: int
    loop: "Action | None"  # the innermost loop around it
    in_branch: bool  # its nearest parent is a branch, and not a loop
    is_last: bool
    in_parallel: bool = False

    @property
    def in_loop(self) -> bool:
        """Whether it runs in an element: of a loop, or as a branch of a `parallel`."""
        return self.loop is not None or self.in_parallel


class RecordEffect(NamedTuple):
    """What an action does to records, as far as its definition tells."""

    entity: str
    kinds: tuple[Change, ...]
    starts_jobs: bool


class ElementRules(Struct, frozen=True):
    """What each element of a loop does: the same actions or, in a `parallel`, those of its own branch."""

    actions: Sequence["Action"]
    retries: int
    collect: str | None
    until: str | None = None
    branches: Sequence[Sequence["Action"]] = ()

    def actions_of(self, index: int) -> Sequence["Action"]:
        return self.branches[index] if self.branches else self.actions


class Action(Definition):
    triggers: ClassVar[tuple[str, ...] | None] = None  # the trigger types that it may run under; None for all

    name: Name = Field(description="Unique in the job; `runData.get(name)` is its result")
    type: str
    published: bool = Field(default=True, description="`false` skips a top-level action")
    continue_on_error: bool = Field(default=False, description="If it fails, the job goes on")
    sensitive: bool = Field(default=False, description="Its result is a secret")
    once: bool = Field(default=False, description="A deferred before job does not run it again")

    def nested(self) -> Iterator[tuple[str, Sequence["Action"]]]:
        """Each list of actions inside this one, with its path from here."""
        yield from ()

    @cached_property
    def has_nested(self) -> bool:
        return any(self.nested())

    def followed_by(self, result: Json) -> Sequence["Action"] | None:
        """The nested actions that run next, given this one's result.

        None if the job has changed so that the result no longer fits this action.
        """
        return ()

    def element_rules(self) -> ElementRules | None:
        """None, unless the nested actions run as elements, each in a stream of its own."""
        return None

    def record_effect(self, place: Place) -> RecordEffect | None:
        return None

    def needs(self) -> Iterator[Feature]:
        """What it uses that an older release would not understand: its type, or a setting that was written."""
        yield from ()

    def emitted_type(self) -> str | None:
        """The type of the event that it sends to the tenant's jobs, as far as its definition tells."""
        return None

    def faults(self, place: Place) -> Iterator[Fault]:
        """Why the action may not stand where it does. Any of them refuses the save."""
        if self.triggers is not None and (trigger := place.job.trigger.type) not in self.triggers:
            allowed = " or ".join(self.triggers)
            yield Fault(f"{place.path}.type", f"{self.type} runs only under a trigger of type {allowed}, not {trigger}")

    def notices(self, place: Place) -> Iterator[Notice]:
        yield from ()


ActionTypes = Mapping[str, type[Action]]


def _pick_action(written: object, info: ValidationInfo) -> object:
    types: ActionTypes = info.context or {}
    if isinstance(written, dict) and isinstance(tag := written.get("type"), str) and tag not in types:
        with suppress(KeyError):  # the installed types have a stand-in, whose `faults` refuses the save
            types = {tag: types[tag]}
    return pick_by_type("action type", types)(written, info)


# Validated with the installed action types as the context.
Actions = list[Annotated[SerializeAsAny[Action], BeforeValidator(_pick_action)]]
