"""Tells a database outage from an error in a statement, and logs and counts it. Callers just wait and try again."""

import math
import time
from enum import StrEnum

import structlog
from sqlalchemy.exc import DBAPIError

LOG_EVERY_S = 10
REFUSING_FOR_S = 10  # small writes still fit on a full disk, so one that succeeds proves nothing

# Connection lost, transaction rolled back, out of resources, shutdown, I/O error, read-only standby.
_TRANSIENT_STATES = ("08", "400", "53", "57P", "58", "25P03", "25006")
_TRANSIENT_SQLITE_ERRORS = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")

logger = structlog.get_logger()


class Cause(StrEnum):
    DISK_FULL = "disk_full"
    READ_ONLY = "read_only"
    TIMEOUT = "timeout"
    OTHER = "other"


_CAUSES = {"53100": Cause.DISK_FULL, "SQLITE_FULL": Cause.DISK_FULL, "25006": Cause.READ_ONLY}


def original(error: BaseException) -> BaseException:
    """The driver's error, if SQLAlchemy has wrapped it."""
    return (error.orig if isinstance(error, DBAPIError) else None) or error


def state_of(error: BaseException) -> str:
    """The database's code for the error, if it has one."""
    cause = original(error)
    return getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None) or ""


def is_outage(error: BaseException) -> bool:
    is_transient = state_of(error).startswith(_TRANSIENT_STATES + _TRANSIENT_SQLITE_ERRORS)
    return is_transient or isinstance(original(error), OSError)


def is_refusal(error: BaseException) -> bool:
    """Whether PostgreSQL has answered that the statement failed. When it ends a session, it may have committed."""
    return getattr(original(error), "severity_en", None) == "ERROR"


def cause_of(error: BaseException) -> Cause:
    return Cause.TIMEOUT if isinstance(error, TimeoutError) else _CAUSES.get(state_of(error), Cause.OTHER)


class Outages:
    def __init__(self) -> None:
        self.counts = dict.fromkeys(Cause, 0)
        self.is_open = False  # the log's last word is that the database is unavailable
        self._seen_at = dict.fromkeys(Cause, -math.inf)
        self._logged_at = dict.fromkeys(Cause, -math.inf)

    @property
    def refuses_writes(self) -> bool:
        return time.monotonic() < max(self._seen_at[Cause.DISK_FULL], self._seen_at[Cause.READ_ONLY]) + REFUSING_FOR_S

    def note(self, error: Exception) -> str:
        """Returns what to tell the caller."""
        cause, reason = cause_of(error), str(original(error)).partition("\n")[0] or "timeout"
        self.counts[cause] += 1
        self._seen_at[cause] = now = time.monotonic()
        if now > self._logged_at[cause] + LOG_EVERY_S:
            self._logged_at[cause], self.is_open = now, True
            logger.error("database.unavailable", cause=cause.value, reason=reason)
        return f"the database is unavailable: {'its disk is full' if cause is Cause.DISK_FULL else reason}"

    def note_success(self) -> None:
        if not self.refuses_writes:
            self.is_open = False
            logger.info("database.available")
