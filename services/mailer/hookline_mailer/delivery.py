"""Takes a message through one attempt: claim it, send it, record what came of it."""

import asyncio
from functools import partial
from weakref import WeakValueDictionary

import structlog

from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.settings import Settings
from hookline.adapters.telemetry.log_context import working_on
from hookline.core.journal.heartbeats import Heartbeats
from hookline.core.journal.journal import Journal
from hookline.core.journal.outbox import SetTimer
from hookline.core.journal.writes import Write
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.streams.announcing import send_event
from hookline.core.streams.updating import retry_conflicts
from hookline.features.mail.addresses import domain_of
from hookline.features.mail.rows import AdvanceMessage, find_message
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.mail import Address, MailMessage, MessageStatus, Outcome
from hookline.model.messages import MailDue
from hookline.sharing.resting import at_rest
from hookline.sharing.turns import Turns
from hookline_mailer import policy
from hookline_mailer.attempt import Attempt, AttemptBuilder
from hookline_mailer.transport import OutageError, Transport

OUTAGE_PAUSE_MS = 500

logger = structlog.get_logger()


class Mailer:
    def __init__(
        self,
        database: Database,
        journal: Journal,
        payloads: Payloads,
        heartbeats: Heartbeats,
        telemetry: Telemetry,
        clock: Clock,
        settings: Settings,
        attempt_builder: AttemptBuilder,
        transport: Transport,
        sender: Address,
    ) -> None:
        self._database = database
        self._journal = journal
        self._payloads = payloads
        self._heartbeats = heartbeats
        self._telemetry = telemetry
        self._clock = clock
        self._settings = settings
        self._attempt_builder = attempt_builder
        self._transport = transport
        self._sender = sender
        self._message_locks = WeakValueDictionary[str, asyncio.Lock]()
        self._connections = Turns(settings.smtp_connections, most_each=settings.smtp_connections)
        self._last_outage: Outcome | None = None

    async def deliver(self, due: MailDue) -> None:
        outage_before = self._last_outage
        async with self._message_locks.setdefault(due.id, asyncio.Lock()):
            await at_rest(self._connections.take(due.tenant))
            try:
                await retry_conflicts(partial(self._take_step, due, outage_before))
            finally:
                self._connections.give_back(due.tenant)

    async def _take_step(self, due: MailDue, outage_before: Outcome | None) -> None:
        message = await find_message(self._database, due.tenant, due.id)
        if message is None or message.finished_at is not None:
            return
        if until := await self._wait_until(message):
            await self._commit(message, message.step, SetTimer(due.id, due, until))
        else:
            # If an outage was found while this mail waited for a connection, record that one instead of timing out
            # again.
            await self._attempt(message, None if self._last_outage is outage_before else self._last_outage)

    async def _wait_until(self, message: MailMessage) -> int | None:
        """When to look again, if its retry is not due yet or another live process is sending it. Else None."""
        heartbeats, progress = self._heartbeats, message.progress
        until = progress.retry_at or 0
        if progress.process not in (None, heartbeats.process):
            until = await heartbeats.alive_until(progress.process or "") + 1
        return until if until > self._clock.now_ms() else None

    async def _attempt(self, message: MailMessage, outage: Outcome | None) -> None:
        origin = message.summary.origin
        working_on(
            {"trace_id": origin.trace_id, "tenant": message.tenant, "batch": origin.batch, "message_id": message.id}
        )
        header_id = message.progress.header_id or f"<{message.id}@{domain_of(self._sender)}>"
        attempt = outage or await self._prepare(message, header_id)
        claimed = policy.claimed(message, self._heartbeats.process, header_id)
        await self._commit(claimed, message.step)
        began_ms = self._clock.now_ms()
        if isinstance(attempt, Attempt):
            outcomes = await self._send(claimed, attempt)
        else:
            outcomes = policy.for_those_waiting(claimed, attempt)
        retry_hours, jitter = self._settings.mail_retry_hours, self._clock.random.random()
        settled = policy.settled(claimed, outcomes, self._clock.now_ms(), retry_hours, jitter)
        while True:
            try:
                return await self._record(settled, claimed.step, began_ms)
            except UnavailableError:  # giving up would send the mail again
                await self._clock.sleep_until(self._clock.now_ms() + OUTAGE_PAUSE_MS)

    async def _prepare(self, message: MailMessage, header_id: str) -> Attempt | Outcome:
        """Returns a failed outcome if the mail cannot be built, so that it does not stay queued for ever."""
        try:
            return await self._attempt_builder.prepare(message, self._sender, header_id)
        except UnavailableError:
            raise
        except HooklineError as error:
            return Outcome(MessageStatus.FAILED, f"the mail cannot be put together: {error}", not_composed=True)
        except Exception as error:
            logger.exception("mail.crashed", tenant=message.tenant, message_id=message.id)
            reason = f"putting the mail together raised {type(error).__name__}; the mailer's log has the details"
            return Outcome(MessageStatus.FAILED, reason, not_composed=True)

    async def _send(self, message: MailMessage, attempt: Attempt) -> tuple[Outcome, ...]:
        try:
            return await attempt.make(self._transport, message.progress.outcomes)
        except OutageError as error:
            self._last_outage = Outcome(MessageStatus.QUEUED, attempt.shown_reason(str(error)), error.smtp_code)
            logger.warning("mail.outage", reason=self._last_outage.reason)
            return policy.for_those_waiting(message, self._last_outage)

    async def _record(self, message: MailMessage, after: int, began_ms: int) -> None:
        writes: list[Write] = [SetTimer(message.id, MailDue(message.tenant, message.id), message.progress.retry_at)]
        writes += self._telemetry.mail_attempted(message, began_ms)
        if event := policy.failure_event(message):
            writes.append(await send_event(self._payloads, event))
        await self._commit(message, after, *writes)

    async def _commit(self, message: MailMessage, after: int, *writes: Write) -> None:
        await self._journal.commit([AdvanceMessage(message, after), *writes])
