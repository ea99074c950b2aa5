"""Testing and backtesting the editor's draft."""

from pydantic import TypeAdapter, ValidationError
from starlette.responses import Response

from hookline.dry_runs.reports import BacktestPage, Difference, joined
from hookline.model.values import JsonObject, dump_json
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.drafts import DraftError, check_job
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_SHOWN_DIFFERENCES = 50

_REPORT = TypeAdapter(BacktestPage)


async def _valid_draft(visit: Visit) -> JsonObject:
    try:
        return (await check_job(visit))[0].written
    except DraftError as error:
        raise ProblemError(422, f"mend the job first: {error}") from None


@area.post("/editor/test")
async def test(visit: Visit) -> Response:
    asked = {"job": await _valid_draft(visit), "tests": visit.field("tests")}
    return visit.page("dry_runs/tested", report=await visit.api.send("POST", "/dry-runs/tests", asked))


@area.post("/editor/backtest")
async def backtest(visit: Visit) -> Response:
    """Runs one page of the backtest. The form carries the report so far, so that any gateway can run the next."""
    so_far = _report_so_far(visit)
    asked = {"job": await _valid_draft(visit), "since": visit.field("since"), "cursor": so_far and so_far["next"]}
    page: BacktestPage = await visit.api.send("POST", "/dry-runs/backtests", asked)
    report = joined(so_far, page) if so_far else page
    for differences in (report["differences"], report["unknown"]):
        _drop_unshown(differences)
    following = {"text": visit.field("text"), "since": visit.field("since"), "report": dump_json(report)}
    return visit.page("dry_runs/backtested", report=report, following=following, most_shown=MOST_SHOWN_DIFFERENCES)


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
