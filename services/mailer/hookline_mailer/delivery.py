"""Takes a message through one attempt: claim it, send it, record what came of it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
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
from hookline.core.journal.outages import OUTAGE_PAUSE_MS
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
from hookline_mailer.refusals import without_addresses
from hookline_mailer.transport import OutageError, Transport

logger = structlog.get_logger()


@asynccontextmanager
async def _place(turns: Turns, tenant: str) -> AsyncIterator[None]:
    await at_rest(turns.take(tenant))
    try:
        yield
    finally:
        turns.give_back(tenant)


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
        # One connection is kept from each tenant, whose recipients the server may be slow to check.
        self._connections = Turns(settings.smtp_connections, most_each=max(settings.smtp_connections - 1, 1))
        self._in_hand = Turns(settings.max_in_hand, most_each=settings.smtp_connections)
        self._last_outage: Outcome | None = None

    async def deliver(self, due: MailDue) -> None:
        outage_before = self._last_outage
        async with self._message_locks.setdefault(due.id, asyncio.Lock()), _place(self._in_hand, due.tenant):
            await retry_conflicts(partial(self._take_step, due, outage_before))

    async def _take_step(self, due: MailDue, outage_before: Outcome | None) -> None:
        message = await find_message(self._database, due.tenant, due.id)
        if message is None or message.finished_at is not None:
            return
        if until := await self._wait_until(message):
            await self._commit(message, message.step, SetTimer(due.id, due, until))
        else:
            await self._attempt(message, outage_before)

    async def _wait_until(self, message: MailMessage) -> int | None:
        """When to look again, if its retry is not due yet or another live process is sending it. Else None."""
        heartbeats, progress = self._heartbeats, message.progress
        until = progress.retry_at or 0
        if progress.process not in (None, heartbeats.process):
            until = await heartbeats.alive_until(progress.process or "") + 1
        return until if until > self._clock.now_ms() else None

    async def _attempt(self, message: MailMessage, outage_before: Outcome | None) -> None:
        """Each transaction takes a turn of its own, and is recorded before the next, so that none is repeated."""
        origin = message.summary.origin
        working_on(
            {"trace_id": origin.trace_id, "tenant": message.tenant, "batch": origin.batch, "message_id": message.id}
        )
        header_id = message.progress.header_id or f"<{message.id}@{domain_of(self._sender)}>"
        # Without a connection, since it may wait for this tenant's share of memory or of the file store.
        attempt = self._outage_since(outage_before) or await self._prepare(message, header_id)
        untried, began_ms = policy.waiting_places(message), self._clock.now_ms()
        claimed = policy.claimed(message, self._heartbeats.process, header_id)
        while untried:
            async with _place(self._connections, message.tenant):
                await self._commit(claimed, message.step)  # another mailer may have taken over meanwhile
                answers = await self._transact(self._outage_since(outage_before) or attempt, untried)
                untried = [place for place in untried if place not in answers]
                message = policy.answered(claimed, answers)
                await self._record(message, claimed.step, None if untried else began_ms)
            claimed = policy.claimed_again(message, self._heartbeats.process)

    def _outage_since(self, before: Outcome | None) -> Outcome | None:
        """One that was found while a mail waited is recorded for that mail too, which need not time out again."""
        return None if self._last_outage is before else self._last_outage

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

    async def _transact(self, attempt: Attempt | Outcome, places: list[int]) -> dict[int, Outcome]:
        if isinstance(attempt, Outcome):
            return dict.fromkeys(places, attempt)
        try:
            answers = await attempt.transact(self._transport, places)
        except OutageError as error:
            reason = attempt.shown_reason(str(error))
            self._last_outage = Outcome(MessageStatus.QUEUED, reason, error.smtp_code, hold=error.hold)
            logger.warning("mail.outage", cause=error.hold, reason=reason)
            return dict.fromkeys(places, self._last_outage)
        if held := next((answer for answer in answers.values() if answer.hold), None):
            logger.warning("mail.held", cause=held.hold, reason=without_addresses(held.reason or ""))
        return answers

    async def _record(self, message: MailMessage, after: int, began_ms: int | None) -> None:
        """`began_ms` is the start of the attempt, if this ends it."""
        if began_ms is not None:
            retry_hours, jitter = self._settings.mail_retry_hours, self._clock.random.random()
            message = policy.settled(message, self._clock.now_ms(), retry_hours, jitter)
        while True:
            try:
                writes = [] if began_ms is None else await self._ending(message, began_ms)
                return await self._commit(message, after, *writes)
            except UnavailableError:  # giving up would send the mail again
                await self._clock.sleep_until(self._clock.now_ms() + OUTAGE_PAUSE_MS)

    async def _ending(self, message: MailMessage, began_ms: int) -> list[Write]:
        writes: list[Write] = [SetTimer(message.id, MailDue(message.tenant, message.id), message.progress.retry_at)]
        writes += self._telemetry.mail_attempted(message, began_ms)
        if event := policy.failure_event(message):
            writes.append(await send_event(self._payloads, event))
        return writes

    async def _commit(self, message: MailMessage, after: int, *writes: Write) -> None:
        await self._journal.commit([AdvanceMessage(message, after), *writes])
