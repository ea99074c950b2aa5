"""What a log can tell of a request that was repeated for a length of time: polled, or retried with `for_seconds`."""

from hookline.adapters.http.exchange import RequestError
from hookline.dry_runs.budget import Halt
from hookline.features.calls.http_request import HttpRequest
from hookline.features.calls.polling import NEVER_HELD
from hookline.features.calls.retrying import WINDOW_CLOSED
from hookline.model.action import Action
from hookline_gateway.backtests.answers import Answer
from hookline_gateway.backtests.recording import PastReader


async def check_repeats(past: PastReader, action: Action, answer: Answer) -> None:
    """Halts if the answer rests on responses that were not kept. Fails the request if its time really ran out here.

    A replay's calls take no time, so by its own clock it would go on, and ask for an answer that there never was.
    """
    attempt, name = answer.attempt, answer.asked_by.action or ""
    has_timed_out, has_given_up = attempt.diagnosis == NEVER_HELD, WINDOW_CLOSED in (attempt.error or "")
    was_polled = has_timed_out or name in answer.stream.polled
    if not (was_polled or has_given_up):
        return
    real = await past.action(answer.asked_by.job or "", attempt.job_version, name)
    if was_polled and _end_of_polls(real) != _end_of_polls(action):
        raise Halt("the log has too few of the responses to tell when these polls would end", action.name)
    if has_timed_out or (has_given_up and _retries(real) == _retries(action)):
        raise RequestError(str(attempt.error), retryable=False, diagnosis=attempt.diagnosis)


def _end_of_polls(action: Action | None) -> object:
    return (action.poll.until, action.poll.timeout) if isinstance(action, HttpRequest) and action.poll else None


def _retries(action: Action | None) -> object:
    return action.retries if isinstance(action, HttpRequest) else None
