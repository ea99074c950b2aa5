"""What an action's `run` gives back."""

from typing import NamedTuple

from hookline.core.journal.writes import Write
from hookline.language.templates import Rendered
from hookline.model.entries import CallHeld, Resumed, Status, Stop
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError
from hookline.model.values import MASK, Json, JsonObject
from hookline.model.waiting import Awaited, ForEvent, ForPerson, ForTime, Subscription


class ActionError(HooklineError):
    """Fails the action, with this message. `code=` says to jobs and programs what kind of failure it is."""


class RefusedError(ActionError):
    """A person refused. Their comment and data are kept as the failed action's result."""

    diagnosis = Diagnosis(ErrorCode.REFUSED, "a person refused")

    def __init__(self, message: str, answer: Resumed, sensitive: bool) -> None:
        super().__init__(f"{message}: {answer.comment}" if answer.comment and not sensitive else message)
        self.result = result_of_answer(answer) if answer.comment or answer.data is not None else None


def result_of_answer(answer: Resumed) -> JsonObject:
    return {"approved": answer.approved, "data": answer.data, "by": answer.actor, "comment": answer.comment}


def comment_of(answer: Resumed) -> JsonObject:
    return {"comment": answer.comment} if answer.comment else {}


class Done(NamedTuple):
    result: Json = None
    shown: Json = None  # the result with masks in it, if part of it is secret
    stop: Stop | None = None
    status: Status = Status.SUCCESS
    commit: bool = False  # the action's writes commit before the next action runs
    content: str | None = None  # kept with the result for later actions, and never shown

    @classmethod
    def of(cls, stop: Stop | None = None, **fields: Rendered[Json]) -> "Done":
        """A result whose fields were rendered, each masked if it read a secret."""
        result = {name: field.value for name, field in fields.items()}
        if any(field.secret for field in fields.values()):
            return cls(result, {name: shown(field) for name, field in fields.items()}, stop)
        return cls(result, stop=stop)


class TryAgain(NamedTuple):
    """The attempt failed; `run` is called again at that time."""

    error: str
    at: int
    diagnosis: Diagnosis = ActionError.diagnosis


class PollAgain(NamedTuple):
    """The call was answered with this status, and is to be made anew; `run` is called again at that time."""

    status: int
    at: int


class Hold(NamedTuple):
    """The call waits for its connection, and holds no worker. `run` is called again in its turn, or at that time."""

    until: int
    joining: Write  # puts it in the connection's line
    entry: CallHeld | None  # None if the log says so already


class Pause(NamedTuple):
    """The action stays open and holds no worker. `run` is called again by that time, perhaps sooner.

    With `NEVER`, something else must wake the stream. It still has a timer, by which a cancel reaches an element.
    """

    until: int


class Wait(NamedTuple):
    """The batch is waiting, and holds no worker. `run` is called again at that time, or when a person resumes it."""

    until: int
    reason: str
    for_person: bool = False
    result: Json = None  # what it has so far, for `context.previous.result`
    subscription: Subscription | None = None  # the events that end the wait early

    @property
    def awaited(self) -> Awaited:
        if self.subscription:
            return ForEvent(self.subscription)
        return ForPerson() if self.for_person else ForTime()


Outcome = Done | TryAgain | PollAgain | Hold | Pause | Wait


def shown(rendered: Rendered[Json]) -> Json:
    return MASK if rendered.secret else rendered.value
