"""Testing and backtesting the editor's draft."""

import csv
import io
from collections.abc import Iterable

from pydantic import TypeAdapter, ValidationError
from starlette.responses import Response

from hookline.dry_runs.reports import BacktestPage, Difference, DifferingEvent, joined
from hookline.model.values import JsonObject, dump_json
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.drafts import DraftError, check_job
from hookline_gateway.console.rendering import run_in_thread
from hookline_gateway.console.sample_tests import made_up_test, real_events
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_SHOWN_DIFFERENCES = 50

_COLUMNS = ("event", "batch", "time", "outcome", "differences", "first difference")
_REPORT = TypeAdapter(BacktestPage)


async def _valid_draft(visit: Visit) -> JsonObject:
    try:
        return (await check_job(visit))[0].written
    except DraftError as error:
        raise ProblemError(422, f"mend the job first: {error}") from None


@area.post("/editor/samples")
async def offer_samples(visit: Visit) -> Response:
    try:
        job = (await check_job(visit))[0].written
    except DraftError:
        return Response(None, 204)  # those of the last valid draft stay
    made_up = await run_in_thread(visit.request, lambda: made_up_test(job))
    return visit.page("dry_runs/samples", made_up=made_up, real=await real_events(visit.api, job))


@area.post("/editor/test")
async def test(visit: Visit) -> Response:
    asked = {"job": await _valid_draft(visit), "tests": visit.field("tests")}
    return visit.page("dry_runs/tested", report=await visit.api.send("POST", "/dry-runs/tests", asked))


@area.post("/editor/backtest")
async def backtest(visit: Visit) -> Response:
    """Runs one page of the backtest. The form carries the report so far, so that any gateway can run the next."""
    so_far = _report_so_far(visit)
    asked = {"job": await _valid_draft(visit), "since": visit.field("since"), "cursor": so_far and so_far["next"]}
    page: BacktestPage = await visit.api.send("POST", "/dry-runs/backtests", asked | {"list_events": True})
    events = [(event, _csv_line(_cells(event))) for event in page.pop("events")]  # the browser collects them
    report = joined(so_far, page) if so_far else page
    for differences in (report["differences"], report["unknown"]):
        _drop_unshown(differences)
    following = {"text": visit.field("text"), "since": visit.field("since"), "report": dump_json(report)}
    return visit.page(
        "dry_runs/backtested",
        report=report,
        following=following,
        most_shown=MOST_SHOWN_DIFFERENCES,
        events=events,
        csv_heading=_csv_line(_COLUMNS),
    )


def _cells(event: DifferingEvent) -> list[str]:
    ids = [event["event_id"] or "", event["batch"] or ""]
    return [*ids, event["at"], event["outcome"], "; ".join(event["summaries"]), "\n".join(event["diff"])]


def _csv_line(cells: Iterable[str]) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells)
    return line.getvalue()


def _report_so_far(visit: Visit) -> BacktestPage | None:
    try:
        return _REPORT.validate_python(visit.json_field("report")) if visit.field("report") else None
    except ValidationError:
        raise ProblemError(400, "the report so far cannot be read; start the backtest again") from None


def _drop_unshown(differences: list[Difference]) -> None:
    """Drops the examples and values that the page does not show, to keep the form small."""
    for rank, difference in enumerate(differences):
        examples = difference["examples"] if rank < MOST_SHOWN_DIFFERENCES else []
        difference["examples"] = [{**example, "before": None, "after": None} for example in examples]
