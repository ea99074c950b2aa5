"""Records the effects of one run of a job. A subclass decides what the outside world answers."""

import asyncio
import contextlib
from abc import abstractmethod
from collections.abc import AsyncIterator
from typing import Any, NamedTuple, cast

from hookline.adapters.http.exchange import Request, RequestError, Response
from hookline.adapters.http.urls import parse_url
from hookline.adapters.settings import Settings
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Outcome, Pause
from hookline.core.journal.writes import Transition, Write
from hookline.core.loops.items import PutChunk
from hookline.core.streams.log import Append
from hookline.dry_runs import effects
from hookline.dry_runs.budget import MOST_ITEMS, MOST_SECONDS, Halt
from hookline.dry_runs.clock import DryClock
from hookline.dry_runs.definitions import Definitions, watcher
from hookline.dry_runs.effects import ActionRef, Effect
from hookline.dry_runs.memory import ScratchDatabase, ScratchFiles
from hookline.dry_runs.scratch import ScratchRuntime
from hookline.dry_runs.services import Services
from hookline.features.emitting.emit_event import SendEmitted
from hookline.features.emitting.queue import AddToOutlet
from hookline.features.files import NameFile
from hookline.features.mail.rows import AddMessage
from hookline.features.records.action_writing import WritingAction
from hookline.features.records.store import WriteRecord
from hookline.language.templates.functions import ClockAndRandom, clock_and_random
from hookline.model.errors import MalformedError
from hookline.model.ids import is_element
from hookline.model.values import Json

_TOKEN = b'{"access_token": "stand-in-token"}'

_Effective = AddMessage | WriteRecord | NameFile | SendEmitted | AddToOutlet


class Call(NamedTuple):
    """An action that is running."""

    action: ActionType
    context: ActionContext
    made_by: ActionRef

    @property
    def logged(self) -> Json:
        """Its request, as the log shows it."""
        opened = self.context.state.actions.get(self.action.name)
        return opened.request if opened else None

    @property
    def fires_events(self) -> bool:
        """Whether a record that it writes can start jobs."""
        action = self.action
        return not isinstance(action, WritingAction) or action.fire_events or self.context.job.synchronous


class _CallReached(BaseException):
    pass


class _StopAtCall:
    """A context that stops an action at `start_call`. No action may reach the outside before calling that."""

    def __init__(self, context: ActionContext) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    async def start_call(self, request: Json) -> None:
        await self._context.start_call(request)
        raise _CallReached


class DryRun(Services):
    def __init__(
        self,
        settings: Settings,
        definitions: Definitions,
        clock: DryClock,
        database: ScratchDatabase,
        files: ScratchFiles,
    ) -> None:
        runtime = ScratchRuntime(settings, definitions, clock, database, files, self._send, self._note)
        super().__init__(runtime, definitions.catalog)
        self.effects: list[Effect] = []
        self.batches: list[str] = []  # in the order they were made
        self.halt: Halt | None = None
        self._database = database
        self._calls: list[Call] = []  # the running actions, innermost last
        self._noted: dict[int, Write] = {}
        self._has_stored_secret = False

    @abstractmethod
    async def respond(self, call: Call, effect: Effect, request: Request) -> Response:
        """The response to an HTTP request. It may raise a RequestError, as a failed connection does."""

    @abstractmethod
    async def outcome(self, call: Call, effect: Effect) -> Outcome:
        """The outcome of a call that is not answered as HTTP: an agent's, or an extension's."""

    async def token(self, call: Call, request: Request) -> Response:
        return Response(200, {"content-type": "application/json"}, _TOKEN, request.url)

    @property
    def call(self) -> Call:
        return self._calls[-1]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Wraps the run. A Halt ends the block, and is kept in `halt`. The scratch database is then rolled back."""
        clock = self.runtime.clock
        watching, drawing = (
            watcher.set(self),
            clock_and_random.set(ClockAndRandom(clock.now_ms, clock.random.randbytes)),
        )
        with self._database.undone():
            try:
                async with asyncio.timeout(MOST_SECONDS):
                    yield
            except Halt as halt:
                self.halt = halt
            except TimeoutError:
                self.halt = Halt(f"the dry run is past its limit of {MOST_SECONDS} s")
            finally:
                watcher.reset(watching)
                clock_and_random.reset(drawing)
                await self.runtime.journal.close()

    async def perform(self, kind: type[ActionType], action: ActionType, context: ActionContext) -> Outcome:
        await self.budget.step()
        self.runtime.clock.reseed_for(f"{context.stream_id} {action.name}")
        call = Call(action, context, ActionRef(context.job.name, context.stream_id, action.name))
        is_own = kind.__module__.startswith(("hookline.core.", "hookline.features.")) and action.type != "ai_agent"
        self._calls.append(call)
        try:
            outcome = await kind.run(action, context if is_own else cast(ActionContext, _StopAtCall(context)))
            self._has_stored_secret |= context.has_stored_secret
            await self._note(context.pending_writes)
            if isinstance(outcome, Pause) and context.deadline and (child := context.state.actions[action.name].child):
                await self.run_called(child)
            return outcome
        except _CallReached:
            self.effects.append(effect := Effect("request", call.made_by, {"call": call.logged}, {"call": call.logged}))
            return await self.outcome(call, effect)
        finally:
            self._calls.pop()

    async def _send(self, request: Request) -> Response:
        call = self.call
        try:
            parse_url(request.url)
        except MalformedError as error:
            raise RequestError(str(error), retryable=False, diagnosis=error.diagnosis) from None
        is_jobs_own = "idempotency-key" in map(str.lower, request.headers)
        content = request.body if isinstance(request.body, bytes) else b""
        if not is_jobs_own and content.startswith((b"grant_type=client_credentials", b"grant_type=refresh_token")):
            return await self.token(call, request)
        await self.budget.step()
        self.budget.grow(len(content))
        effect = effects.request_effect(call.made_by, call.context, request, call.logged)
        self.effects.append(effect._replace(shown=self.catalog.masked(effect.shown, call.context.secrets)))
        return await self.respond(call, effect, request)

    async def _note(self, writes: Transition) -> None:
        """Records each write once: when its action ends, or when it commits if that comes first."""
        for write in writes:
            if isinstance(write, Append):
                self.budget.grow(write.size())
                if not write.after and not is_element(write.stream):
                    self.batches.append(write.stream)
            elif isinstance(write, PutChunk):
                if write.start >= MOST_ITEMS:
                    action = self.call.action.name if self._calls else None
                    raise Halt(f"the items are past a dry run's limit of {MOST_ITEMS:,}", action)
            elif isinstance(write, _Effective) and id(write) not in self._noted:
                self._noted[id(write)] = write
                self.budget.grow(write.file.size if isinstance(write, NameFile) else write.size())
                self.effects.append(await self._effect_of(write))

    async def _effect_of(self, write: _Effective) -> Effect:
        """Once one write was made from a secret, all later ones are masked too, since a job may read it back."""
        made_by = self.call.made_by if self._calls else ActionRef()
        if isinstance(write, AddMessage):
            return await effects.mail_effect(made_by, write, self.runtime.payloads, self.runtime.vault)
        if isinstance(write, SendEmitted | AddToOutlet):
            return effects.event_effect(made_by, self.catalog.name, write.emitted, self.runtime.vault)
        if isinstance(write, NameFile):
            return await effects.file_effect(made_by, write.file, self.runtime.files, self._has_stored_secret)
        self._has_stored_secret |= any(call.context.secrets or call.action.sensitive for call in self._calls)
        fire_events = not self._calls or self.call.fires_events
        return effects.write_effect(made_by, write, fire_events, self._has_stored_secret)
