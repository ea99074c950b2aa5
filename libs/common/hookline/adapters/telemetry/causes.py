"""Why something failed, in words that may leave Hookline.

An error's message may quote a response, a record or an address, so no span or log line gets it. It only selects one of
the sentences here, into which nothing is copied but numbers, a limit's variable, and the system's word for an error.
"""

import errno
import os
import re
from typing import NamedTuple


class Cause(NamedTuple):
    type: str  # one of few, for `error.type`
    description: str


PROCESS_DIED = Cause("process_died", "the process died while the call was in flight")
STOPPED = Cause("stopped", "the job ended itself with an error")

_SYSTEM_ERRORS = "|".join(re.escape(os.strerror(number)) for number in errno.errorcode)
_REQUEST = r"(?:agent '[^']*': |source: |auth\.token_url gave no token: )*"
_FAILED = _REQUEST + r"the request to \S+ failed: "

# The first whose pattern fits the start of the message.
_CAUSES = [
    (re.compile(pattern), Cause(kind, description))
    for pattern, kind, description in (
        (r"auth\.token_url gave no token: HTTP status (\d{3})", "no_token", r"auth.token_url answered with status \1"),
        (_REQUEST + r"(?:\S+ at \S+ answered with )?HTTP status (\d{3})\b", r"\1", r"HTTP status \1 is not accepted"),
        (r"([\d,]+ of [\d,]+) elements failed", "elements_failed", r"\1 elements failed"),
        (r"Triggered hook exited with (error|cancelled)", "child_failed", r"the batch that it started ended as \1"),
        (r"outcome unknown", *PROCESS_DIED),
        (_FAILED + r"timeout after ([\d.]+) s", "timeout", r"no response within \1 s"),
        (_FAILED + r"timeout", "timeout", "timeout while connecting"),
        (_FAILED + r"its name could not be resolved", "dns", "the host's name could not be resolved"),
        (_FAILED + r"its TLS certificate", "tls", "the host's TLS certificate is not trusted"),
        (_FAILED + r"the TLS handshake", "tls", "the TLS handshake did not succeed"),
        (_FAILED + rf"connection error \(({_SYSTEM_ERRORS})\)", "connection", r"connection error (\1)"),
        (_FAILED + r"the (?:connection|response broke)", "connection", "the connection broke before the response"),
        (_FAILED + r".*HOOKLINE_EGRESS_ALLOW", "egress", "the address is not public, nor in HOOKLINE_EGRESS_ALLOW"),
        (r"timeout: nobody answered|timeout: the agent handed", "timeout", "no person answered in time"),
        (r"timeout: ([\d,]+ of [\d,]+) elements", "timeout", r"\1 elements had ended at the loop's time limit"),
        (r".{0,300}?past the limit of [\d,]+ \((HOOKLINE_MAX_[A-Z_]{1,30})\)", "limit", r"past the limit \1"),
        (r"timeout", "timeout", "its time ran out"),
        (_FAILED, "bad_response", "the response, or a redirect, could not be used"),
        (r"auth\.token_url gave no token", "no_token", "auth.token_url gave no token"),
        (r"the approval was refused|the agent handed over, and", "refused", "a person refused"),
        (r"the write was rejected|a before job deferred", "rejected", "a before job did not let the write through"),
        (r"there is already a |another \S+ already has", "taken", "an id or a unique value is another record's"),
        (r"there is no (job|entity|agent|file|recipient)\b", "not_found", r"there is no such \1"),
        (r"no source record", "not_found", "there is no source record"),
        (r"job \S+ is inactive", "inactive", "the job that it starts is inactive"),
        (r"the depth limit", "limit", "the chain of jobs is past the depth limit"),
        (r"agent '[^']*': it has no credentials", "no_credentials", "the agent has no credentials"),
        (r"agent '", "agent", "the model gave no usable answer"),
        (r"this process lacks", "not_installed", "this process lacks an extension or an extra that the job needs"),
        (r"the \w+ action raised ", "crashed", "the action crashed; see action.crashed in the service's log"),
        (r"\w+: .* is not a valid address", "bad_address", "a mail address is not valid"),
        (r"[^:]{1,300}\bline (\d{1,6})\b", "template", r"a template failed at line \1"),
    )
]
_UNKNOWN = Cause("_OTHER", "the message may hold the tenant's data; read it with `hookline batch` or in the console")
_SMTP_CODE = re.compile(r"(?<![\w.:@-])([45]\d\d)[ -]")


def cause_of(message: str) -> Cause:
    for pattern, cause in _CAUSES:
        if found := pattern.match(message[:1000]):
            return Cause(*map(found.expand, cause))
    return _UNKNOWN


def mail_cause(reason: str) -> Cause:
    if found := _SMTP_CODE.search(reason):
        return Cause(found[1], f"the mail server answered {found[1]}")
    if reason.startswith(("the mail cannot be put", "putting the mail")):
        return Cause("_OTHER", "the mail could not be put together")
    return Cause("connection", "the mail server could not be used; see mail.outage in the mailer's log")
