"""Why something failed, in words that hold no tenant's data and so are safe for spans and logs.

An error's message may quote a response, a record or an address, so no span or log line gets it.
"""

from typing import NamedTuple

from hookline.model.error_codes import Diagnosis
from hookline.model.mail import Outcome


class Cause(NamedTuple):
    type: str  # one of few, for `error.type`
    description: str


_WITHHELD = Cause("_OTHER", "the message may hold the tenant's data; read it with `hookline batch` or in the console")


def cause_of(diagnosis: Diagnosis | None) -> Cause:
    """A code that has no summary is withheld too, since an extension may have made it from data."""
    if diagnosis is None or diagnosis.summary is None:
        return _WITHHELD
    return Cause(str(diagnosis.status or diagnosis.code), diagnosis.summary)


def mail_cause(outcome: Outcome) -> Cause:
    if outcome.smtp_code:
        return Cause(str(outcome.smtp_code), f"the mail server answered {outcome.smtp_code}")
    if outcome.not_composed:
        return Cause("_OTHER", "the mail could not be put together")
    return Cause("connection", "the mail server could not be used; see mail.outage in the mailer's log")
