"""Sends an action's request: prepares it, logs it, and takes it through its connection if it has one."""

from collections.abc import Callable

from hookline.adapters.http.exchange import RequestError, Response, Silence
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.core.catalog.cache import Catalogs
from hookline.core.connections.breaker import Answered, Inconclusive, Report, Unavailable
from hookline.features.calls.attempt import StatusError, TokenRefusedError, attempt
from hookline.features.calls.destination import find_connection
from hookline.features.calls.passage import NoSlotError, Passage
from hookline.features.calls.preparing import PreparedCall, prepare
from hookline.features.calls.request_settings import RequestSettings
from hookline.features.calls.retrying import MOST_RETRY_AFTER_S
from hookline.model.connection import Connection
from hookline.model.error_codes import PROCESS_DIED
from hookline.model.statuses import parse_accept_status, retry_after_s

Vary = Callable[[PreparedCall], PreparedCall]


class Sender:
    """For one `run` of an action. However often it sends, the log has one call."""

    first: PreparedCall  # set by the first `send` that gets as far as an attempt

    def __init__(self, context: ActionContext, settings: RequestSettings, is_repeated: bool = False) -> None:
        self._context = context
        self._settings = settings
        self._is_repeated = is_repeated
        self._is_prepared = self._is_logged = False
        self._revision = 0
        self._route: tuple[Connection, Passage] | None = None

    async def send(self, vary: Vary = lambda call: call) -> Response:
        """Makes one attempt that counts. Raises a `RequestError` if it fails, and a `HeldError` if it must wait."""
        context, settings = self._context, self._settings
        self._check_may_repeat(context.crashed)
        if settings.connection is None:
            await self._begin(None)
            return await attempt(context, vary(self.first))
        if self._route:  # a later page
            await context.use(Catalogs).find(context.tenant)  # which brings the catalog up to date
        if self._route is None or self._revision != context.catalog.revision:
            self._revision, self._is_prepared = context.catalog.revision, False
            connection = await find_connection(context, settings.connection)
            self._route = connection, Passage(context, connection)
        while True:
            if response := await self._send_through(*self._route, vary):
                return response

    async def _send_through(self, connection: Connection, passage: Passage, vary: Vary) -> Response | None:
        await passage.enter()
        began_at = self._context.now_ms()
        try:
            self._check_may_repeat(passage.took_over and passage.is_unlogged)
            await self._begin(connection, logs=not passage.is_unlogged)
            response = await attempt(self._context, vary(self.first), passage.pace)
        except RequestError as error:
            if isinstance(report := self._report(connection, error), Unavailable):
                await passage.leave_to_try_again(report, error.diagnosis)
                return None
            self._log_if_unlogged(began_at)
            await passage.leave(report)
            raise
        except NoSlotError:
            await passage.leave(None)
            return None
        except Exception:
            await passage.leave(None)
            raise
        self._log_if_unlogged(began_at)
        await passage.leave(Answered())
        return response

    def _check_may_repeat(self, was_cut_off: bool) -> None:
        if was_cut_off and self._settings.on_crash == "fail":
            message = "outcome unknown: the process died while the request was in flight"
            raise ActionError(message, diagnosis=PROCESS_DIED)

    async def _begin(self, connection: Connection | None, logs: bool = True) -> None:
        context = self._context
        if not self._is_prepared:
            self.first, self._is_prepared = await prepare(context, self._settings, connection), True
        if logs and not self._is_logged:
            await (context.start_repeated_call if self._is_repeated else context.start_call)(self.first.shown)
            self._is_logged = True

    def _log_if_unlogged(self, began_at: int) -> None:
        if not self._is_logged:
            self._context.log_made_call(self.first.shown, began_at)
            self._is_logged = True

    def _report(self, connection: Connection, error: RequestError) -> Report:
        """What a failed attempt says about the system."""
        context, held_until = self._context, 0
        may_repeat = connection.idempotent or self.first.request.method not in ("POST", "PATCH")
        if isinstance(error, StatusError):
            if not parse_accept_status(connection.unavailable)(error.status):
                return Inconclusive() if isinstance(error, TokenRefusedError) else Answered()
            if error.is_of_later_request and not may_repeat:
                return Inconclusive()
            if wait_s := retry_after_s(error.retry_after, context.now_ms() / 1000):
                held_until = context.now_ms() + int(1000 * min(wait_s, MOST_RETRY_AFTER_S))
        elif not (error.silence is Silence.UNSENT or (error.silence and may_repeat)):
            return Inconclusive()
        return Unavailable(context.catalog.masked(str(error), context.secrets), held_until)
