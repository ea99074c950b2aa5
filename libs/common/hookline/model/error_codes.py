"""The codes that say why an action, an element or a batch failed. Jobs rely on them, so none may change."""

from enum import StrEnum

from msgspec import Struct


class ErrorCode(StrEnum):
    """Hookline's own codes. An extension may give others."""

    HTTP_STATUS = "http_status"
    TIMEOUT = "timeout"
    DNS = "dns"
    TLS = "tls"
    CONNECTION = "connection"
    UNAVAILABLE = "unavailable"
    EGRESS = "egress"
    BAD_RESPONSE = "bad_response"
    NO_TOKEN = "no_token"
    PROCESS_DIED = "process_died"
    AGENT = "agent"
    NO_CREDENTIALS = "no_credentials"
    TEMPLATE = "template"
    INVALID = "invalid"
    BAD_ADDRESS = "bad_address"
    BAD_FILE = "bad_file"
    NOT_FOUND = "not_found"
    TAKEN = "taken"
    FORBIDDEN = "forbidden"
    INACTIVE = "inactive"
    LIMIT = "limit"
    REFUSED = "refused"
    REJECTED = "rejected"
    STOPPED = "stopped"
    CHILD_FAILED = "child_failed"
    ELEMENTS_FAILED = "elements_failed"
    CANCELLED = "cancelled"
    SECRET_KEY = "secret_key"
    NOT_INSTALLED = "not_installed"
    CRASHED = "crashed"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Diagnosis(Struct, frozen=True, omit_defaults=True):
    """What the log keeps of an error beside its message. A field may be added, with a default; none may change.

    A message may quote a tenant's data, so spans and log lines get `summary` in its place. Nothing may be copied into
    that but numbers, a setting's name and the system's word for an error.
    """

    code: str
    summary: str | None = None
    status: int | None = None  # of the response that was not accepted


def code_of(diagnosis: Diagnosis | None) -> str:
    """For an error in the log. The first release stored no diagnosis."""
    return str(diagnosis.code if diagnosis else ErrorCode.UNKNOWN)


def no_such(kind: str) -> Diagnosis:
    return Diagnosis(ErrorCode.NOT_FOUND, f"there is no such {kind}")


def status_not_accepted(status: int) -> Diagnosis:
    return Diagnosis(ErrorCode.HTTP_STATUS, f"HTTP status {status} is not accepted", status)


OUT_OF_TIME = Diagnosis(ErrorCode.TIMEOUT, "its time ran out")
NOBODY_ANSWERED = Diagnosis(ErrorCode.TIMEOUT, "no person answered in time")
NOT_INSTALLED = Diagnosis(ErrorCode.NOT_INSTALLED, "this process lacks an extension or an extra that the job needs")
PROCESS_DIED = Diagnosis(ErrorCode.PROCESS_DIED, "the process died while the call was in flight")
