"""What a task is working on, for its log lines."""

import asyncio
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar, Token
from typing import TypeAlias

import structlog

from hookline.model.events import Event
from hookline.model.ids import batch_of
from hookline.model.messages import (
    CancelDue,
    ConnectionDue,
    ElementRange,
    MailDue,
    Message,
    PermitDue,
    RunDue,
    Wake,
    WakesDue,
)

Ids = Mapping[str, str | None]
_Work: TypeAlias = tuple[Callable[[], object], Ids]  # its task, weakly

_work: ContextVar[_Work] = ContextVar("work")


def working_on(ids: Ids) -> Token[_Work]:
    """Adds these ids to the current task's log lines, until `done_with` or the task's end.

    Tasks that it starts do not get them: one such as the journal's writer works for other batches too.
    """
    return _work.set((weakref.ref(asyncio.current_task()), ids))


done_with = _work.reset


def add_ids(_: object, __: str, line: structlog.typing.EventDict) -> structlog.typing.EventDict:
    if (work := _work.get(None)) and _is_current(work[0]()):
        return {name: value for name, value in work[1].items() if value} | dict(line)
    return line


def ids_of(message: Message) -> Ids:
    match message:
        case Event():
            return {"tenant": message.tenant, "trace_id": message.trace_id, "event_id": message.id}
        case Wake(stream=stream) | ElementRange(loop=stream) | PermitDue(batch=stream) | CancelDue(batch=stream):
            return {"tenant": message.tenant, "batch": batch_of(stream)}
        case WakesDue() | ConnectionDue():
            return {"tenant": message.tenant}
        case RunDue():
            return {"tenant": message.tenant, "run": message.run}
        case MailDue():
            return {"tenant": message.tenant, "message_id": message.id}


def _is_current(task: object) -> bool:
    try:
        return task is not None and task is asyncio.current_task()
    except RuntimeError:  # in a thread
        return False
