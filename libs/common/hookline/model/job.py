"""A job: a trigger, conditions and actions."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field, field_validator, model_validator

from hookline.model.action import Action, Actions, ActionTypes, Place
from hookline.model.conditions import Test
from hookline.model.definition import Definition, is_own_key, parse_definition
from hookline.model.entries import DEFAULT_KEEP_DAYS, FromBundle, Persistence
from hookline.model.errors import Fault
from hookline.model.fields import Name, ValueSetting
from hookline.model.gates import Concurrency, Control, Debounce, Grouping, Throttle
from hookline.model.labels import LabelTemplates
from hookline.model.levels import CANCELLING, GROUP, HOLD, JOB_OUTPUT, LABELS, LONGEST_BURST, WEB_BODIES, Feature
from hookline.model.limits import Limits
from hookline.model.messages import Priority
from hookline.model.schedule import ITEMS_LOOP, ScheduleTrigger
from hookline.model.triggers import OperationTrigger, RecordTrigger, Trigger, WebTrigger
from hookline.model.values import Json, JsonObject
from hookline.model.watching import MOST_CANCEL_RULES, EventPattern, Watch

ADDED_BY_API = ("version", "saved_at", "warnings", "index_states", "paused", "saved_by", "bundle", "bundle_version")


class Job(Definition):
    kind: Literal["job"] = "job"
    name: Name
    title: str | None = None
    description: str | None = None
    active: bool = Field(default=True, description="Nothing starts an inactive job")
    trigger: Trigger = Field(description="What starts the job")
    conditions: list[Test] = Field(default=[], description="Tests that must all hold")
    labels: LabelTemplates = Field(default={}, description="Values, such as an order's number, to find its work by")
    actions: Actions = Field(description="Run from first to last")
    on_error: Actions = Field(default=[], description="Run after a failure, and see `error`")
    cancel_on: list[EventPattern] = Field(
        default=[], max_length=MOST_CANCEL_RULES, description="Later events that cancel the batch"
    )
    on_cancel: Actions = Field(default=[], description="Run when a batch that has started is cancelled")
    output: ValueSetting = Field(default=None, description="The batch's result, rendered when its actions succeed")
    publish_output: bool = Field(default=False, description="A `publish` key may read a batch's outcome")
    synchronous: bool = Field(default=False, description="Run inside the request, write or batch that starts it")
    order: int = Field(default=0, description="Among the jobs that fit one event")
    priority: Priority = Field(default="medium", description="Among the tenant's queued batches")
    concurrency: Concurrency | None = Field(default=None, description="How many batches run at once")
    throttle: Throttle | None = Field(default=None, description="How often batches start")
    debounce: Debounce | None = Field(default=None, description="Of a burst, only the last runs")
    group: Grouping | None = Field(default=None, description="Several events share one batch")
    persistence: Persistence = Field(default="all", description="Which ended batches are kept")
    keep_days: int = Field(default=DEFAULT_KEEP_DAYS, ge=0, le=36_500, description="How long an ended batch is kept")

    @model_validator(mode="before")
    @classmethod
    def _before_jobs_are_synchronous(cls, written: object) -> object:
        trigger = written.get("trigger") if isinstance(written, dict) else None
        if isinstance(written, dict) and isinstance(trigger, dict) and trigger.get("when") == "before":
            return written | {"synchronous": True}
        return written

    @field_validator("priority", mode="before", json_schema_input_type=Literal[Priority, "none"])
    @classmethod
    def _none_is_medium(cls, written: object) -> object:
        return "medium" if written == "none" else written

    @cached_property
    def is_before(self) -> bool:
        return isinstance(self.trigger, RecordTrigger | OperationTrigger) and self.trigger.when == "before"

    @cached_property
    def controls(self) -> list[Control]:
        """The job's flow controls, in the order that a batch passes them."""
        found = []
        if self.debounce:
            debounce = self.debounce
            found.append(Control("debounce", debounce.key, 1, debounce.seconds, debounce.max_seconds or 0))
        if self.concurrency:
            found.append(Control("concurrency", self.concurrency.key, self.concurrency.limit, 0))
        if self.throttle:
            found.append(Control("throttle", self.throttle.key, self.throttle.limit, self.throttle.per_seconds))
        return found

    def walk(self) -> Iterator[tuple[Action, Place]]:
        """Every action, at any depth, in the order written."""
        has_elements = isinstance(self.trigger, ScheduleTrigger) and self.trigger.has_elements
        loop = Action.model_construct(name=ITEMS_LOOP, type="loop") if has_elements else None
        for path, actions in (("actions", self.actions), ("on_error", self.on_error)):
            yield from _walk(actions, Place(self, path, depth=1, loop=loop, in_branch=False, is_last=False))
        yield from _walk(self.on_cancel, Place(self, "on_cancel", depth=1, loop=None, in_branch=False, is_last=False))

    @cached_property
    def actions_by_name(self) -> dict[str, Action]:
        return {action.name: action for action, _ in self.walk()}

    @cached_property
    def watches(self) -> frozenset[Watch]:
        parts = (*self.cancel_on, *self.actions_by_name.values())
        return frozenset(watch for part in parts if isinstance(part, EventPattern) for watch in part.watches)

    def needs(self) -> Iterator[Feature]:
        """What it uses that an older release would not understand. That release refuses even a written default."""
        if "labels" in self.model_fields_set:
            yield LABELS
        if self.model_fields_set & {"output", "publish_output"}:
            yield JOB_OUTPUT
        for action, _ in self.walk():
            yield from action.needs()
        if not self.model_fields_set.isdisjoint({"cancel_on", "on_cancel"}):
            yield CANCELLING
        if self.trigger.type == "web" and self.trigger.model_fields_set & {"binary", "charset"}:
            yield WEB_BODIES
        if "group" in self.model_fields_set:
            yield GROUP
        if self.debounce and "max_seconds" in self.debounce.model_fields_set:
            yield LONGEST_BURST
        if self.concurrency and "on_error" in self.concurrency.model_fields_set:
            yield HOLD

    @property
    def _why_no_group(self) -> str | None:
        if self.synchronous:
            return "cannot hold back a synchronous or before job: its caller is waiting for it"
        if isinstance(self.trigger, ScheduleTrigger):
            return "is not for a scheduled job: its trigger's batch_size says how many items share a batch"
        if self.debounce:
            return "cannot go with debounce: a group keeps every event, and a debounce only the last"
        return None

    def faults(self, limits: Limits) -> Iterator[Fault]:
        """The rules that span several settings."""
        if self.synchronous and isinstance(self.trigger, WebTrigger) and self.trigger.dedupe is not None:
            yield Fault("trigger.dedupe", "is for asynchronous jobs: a synchronous one answers every request itself")
        if self.synchronous and isinstance(self.trigger, WebTrigger) and self.trigger.status != 202:
            yield Fault("trigger.status", "is for asynchronous jobs: a synchronous one sets it in an http_response")
        for control in self.controls if self.synchronous else ():
            yield Fault(control.kind, "cannot hold back a synchronous or before job: its caller is waiting for it")
        if self.group and (reason := self._why_no_group):
            yield Fault("group", reason)
        paths: dict[str, str] = {}
        for count, (action, place) in enumerate(self.walk(), start=1):
            if count > limits.max_actions:
                yield Fault(place.path, str(limits.exceeded("max_actions", "the number of actions")))
                return
            if place.depth == limits.max_action_nesting + 1:
                yield Fault(place.path, str(limits.exceeded("max_action_nesting", "the nesting of actions")))
            if (first := paths.setdefault(action.name, place.path)) != place.path:
                yield Fault(f"{place.path}.name", f"{action.name!r} is already the name of {first}")
            yield from action.faults(place)


def _walk(actions: Sequence[Action], of_list: Place) -> Iterator[tuple[Action, Place]]:
    for index, action in enumerate(actions):
        place = of_list._replace(path=f"{of_list.path}.{index}", is_last=index == len(actions) - 1)
        yield action, place
        rules = action.element_rules()
        below = place._replace(depth=place.depth + 1, in_branch=rules is None)
        if rules:
            below = below._replace(in_parallel=True) if rules.branches else below._replace(loop=action)
        for path, inner in action.nested():
            yield from _walk(inner, below._replace(path=f"{place.path}.{path}"))


class JobVersion(NamedTuple):
    job: Job
    version: int
    bundle: FromBundle | None = None


def without_annotations(written: JsonObject) -> JsonObject:
    """Drops the writer's own `x-` keys, and what the API adds to a job, so that one that was read saves again."""
    added = (*ADDED_BY_API, "state") if written.get("url") else ADDED_BY_API  # a connection's
    return {name: value for name, value in written.items() if name not in added and not is_own_key(name)}


def parse_job(written: Json, types: ActionTypes) -> Job:
    return parse_definition(Job, written, context=types)
