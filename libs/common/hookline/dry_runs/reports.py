"""What tests and backtests report, as the API gives it."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from hookline.model.values import Json, JsonObject

MOST_EXAMPLES = 3

EffectKind = Literal["request", "mail", "write", "file", "job", "reply", "event"]
Subject = Literal["match", "status", "verdict", "output", "labels"] | EffectKind
Change = Literal["added", "removed", "changed", "unknown"]


class TestFailure(TypedDict):
    path: str  # in the test's document, dotted
    line: int | None
    message: str
    diff: list[str]  # each line starts with "-" for what was expected, "+" for what came, or a space


class TestResult(TypedDict):
    name: str
    job: str | None
    line: int | None
    status: Literal["passed", "failed", "invalid"]
    failures: list[TestFailure]
    actual: JsonObject | None  # all that happened, in the form of `expect`


class TestReport(TypedDict):
    passed: int
    failed: int  # with the invalid ones
    tests: list[TestResult]


class Example(TypedDict):
    event_id: str | None
    batch: str | None  # the one that really ran
    at: str
    before: Json
    after: Json
    diff: list[str]  # each line starts with "-" for the saved job, "+" for the draft, or a space


class Difference(TypedDict):
    """All the events for which the draft differs in one way."""

    summary: str  # one line, and the same on every page
    subject: Subject
    change: Change
    action: str | None
    path: str | None
    count: int
    examples: list[Example]


class DifferingEvent(TypedDict):
    """One event that counts as different or as unknown."""

    event_id: str | None
    batch: str | None
    at: str
    outcome: Literal["different", "unknown"]
    summaries: list[str]  # of the differences that it is counted in
    diff: list[str]  # of the first of them


class Counts(TypedDict):
    read: int  # events and batches looked at; it grows to `total`
    replayed: int  # those that fit either trigger, each of which is one of the next three
    same: int
    different: int
    unknown: int  # no difference as far as the log has answers
    newly_matched: int
    no_longer_matched: int


class BacktestPage(TypedDict):
    job: str
    saved_version: int | None  # what the draft is compared with
    total: int | None  # to be read in all; on the first page only
    counts: Counts
    differences: list[Difference]  # the most frequent first
    unknown: list[Difference]
    events: NotRequired[list[DifferingEvent]]  # only if they were asked for
    next: str | None


def no_counts() -> Counts:
    return Counts(read=0, replayed=0, same=0, different=0, unknown=0, newly_matched=0, no_longer_matched=0)


def joined(so_far: BacktestPage, page: BacktestPage) -> BacktestPage:
    """The report so far, with the next page added."""
    counts = so_far["counts"].copy()
    for name in counts:
        counts[name] += page["counts"][name]  # type: ignore[literal-required]
    report: BacktestPage = {
        **so_far,
        "counts": counts,
        "differences": grouped([*so_far["differences"], *page["differences"]]),
        "unknown": grouped([*so_far["unknown"], *page["unknown"]]),
        "next": page["next"],
    }
    if "events" in page:
        report["events"] = [*so_far.get("events", ()), *page["events"]]
    return report


def grouped(differences: list[Difference]) -> list[Difference]:
    groups: dict[str, Difference] = {}
    for each in differences:
        group = groups.setdefault(each["summary"], {**each, "count": 0, "examples": []})
        group["count"] += each["count"]
        group["examples"] += each["examples"][: MOST_EXAMPLES - len(group["examples"])]
    return sorted(groups.values(), key=lambda group: -group["count"])
