"""Runs tests, and says how each went."""

import secrets
import time
from collections.abc import Iterable, Iterator

from hookline.adapters.vault import Vault
from hookline.core.catalog.catalog import Catalog
from hookline.dry_runs.definitions import Definitions, accept_draft, read_documents, written_job
from hookline.dry_runs.memory import ScratchDatabase
from hookline.dry_runs.reports import TestFailure, TestReport, TestResult
from hookline.dry_runs.scratch import scratch_settings
from hookline.dry_runs.testing.expectations import Mismatch, matcher_faults, mismatches
from hookline.dry_runs.testing.format import JobTest
from hookline.dry_runs.testing.given import ReadFile, site_data_for
from hookline.dry_runs.testing.scripted import ScriptedRun
from hookline.language.documents import Node
from hookline.model.definition import parse_definition, unknown_choice
from hookline.model.errors import Fault, HooklineError, InvalidError, LimitError
from hookline.model.limits import Limits
from hookline.model.values import Json, JsonObject, dump_json
from hookline.sharing.heavy import run_heavy

MOST_TESTS_AT_ONCE = 200
MOST_REQUEST_SECONDS = 30
MOST_ACTUAL_BYTES = 256 << 10


async def run_draft_tests(catalog: Catalog, limits: Limits, job: Json, tests: Json) -> TestReport:
    """For the API. A test that names no job is the draft's."""
    deadline_s = time.monotonic() + MOST_REQUEST_SECONDS
    draft = await run_heavy(accept_draft, job, catalog.types, limits)
    if isinstance(tests, str):
        documents = await run_heavy(read_documents, tests, limits, "tests")
    else:
        documents = [Node(each, line=0) for each in (tests if isinstance(tests, list) else [tests])]
    if not 0 < len(documents) <= MOST_TESTS_AT_ONCE:
        raise InvalidError([Fault("tests", f"must hold 1 to {MOST_TESTS_AT_ONCE} tests, not {len(documents):,}")])
    results = []
    for document in documents:
        if time.monotonic() > deadline_s:
            raise LimitError(f"the tests are past the limit of {MOST_REQUEST_SECONDS} s; send fewer at once")
        results.append(await run_test(document, catalog, limits, _refuse_file, draft))
    return report_of(results)


def report_of(results: list[TestResult]) -> TestReport:
    passed = sum(result["status"] == "passed" for result in results)
    return TestReport(passed=passed, failed=len(results) - passed, tests=results)


async def run_test(
    document: Node, catalog: Catalog, limits: Limits, read_file: ReadFile, draft: JsonObject | None = None
) -> TestResult:
    written = document.value
    name = written.get("name") if isinstance(written, dict) else None
    result = TestResult(
        name=name if isinstance(name, str) else "(no name)",
        job=None,
        line=document.line or None,
        status="invalid",
        failures=[],
        actual=None,
    )
    try:
        test = parse_definition(JobTest, written)
        job = draft if draft and test.job in (None, draft["name"]) else _job_of(test, catalog)
        result["job"] = job["name"]
        vault = Vault(secrets.token_hex())  # it cannot open a real secret
        definitions = Definitions.copied(catalog, vault, [draft or job, job], site_data_for(test, catalog))
        if faults := [
            *matcher_faults(written["expect"], "expect"),
            *_unknown_names(test, job["name"], definitions.catalog),
        ]:
            raise InvalidError(faults)
        async with ScratchDatabase.opened() as database:
            scripted = ScriptedRun(scratch_settings(limits), definitions, database, test, read_file)
            actual = await scripted.run(job["name"])
    except InvalidError as error:
        result["failures"] = _placed(document, (Mismatch(path, message, []) for path, message in error.faults))
        return result
    halt = scripted.halt
    found = (
        [Mismatch("responses" if halt.action else "", halt.reason, [])]
        if halt
        else mismatches(written["expect"], actual)
    )
    result["failures"] = await run_heavy(_placed, document, found)
    result["status"] = "failed" if result["failures"] else "passed"
    result["actual"] = actual if len(dump_json(actual)) <= MOST_ACTUAL_BYTES else None
    return result


def _job_of(test: JobTest, catalog: Catalog) -> JsonObject:
    if not catalog.jobs:
        raise InvalidError([Fault("job", "there is no job to test; give the folder that holds the jobs too")])
    if test.job is None:
        raise InvalidError([Fault("job", "is required: the name of the job to test")])
    if test.job not in catalog.jobs:
        raise InvalidError([Fault("job", unknown_choice("job", test.job, catalog.jobs))])
    return written_job(catalog, test.job)


def _unknown_names(test: JobTest, job: str, catalog: Catalog) -> Iterator[Fault]:
    """Faults for action names and event types that do not exist.

    `responses` and `approvals` may name an action of any job, but `expect` only those of the tested job.
    """
    anywhere = {name for saved in catalog.jobs.values() for name in saved.job.actions_by_name}
    for setting in ("responses", "approvals"):
        for index, each in enumerate(getattr(test, setting)):
            if each.action is not None and each.action not in anywhere:
                yield Fault(f"{setting}.{index}.action", unknown_choice("action", each.action, sorted(anywhere)))
    awaited = sorted({watch.event_type for saved in catalog.jobs.values() for watch in saved.job.watches})
    for index, later in enumerate(test.events):
        if later.type not in awaited:
            slip = unknown_choice("type", later.type, awaited) if awaited else "there is none"
            yield Fault(f"events.{index}.type", f"must be one that a wait_for_event or a cancel_on names: {slip}")
    places = {action.name: place for action, place in catalog.jobs[job].job.walk()}
    for setting, names in (("actions", test.expect.actions), ("results", test.expect.results)):
        for name in names:
            if name not in places:
                yield Fault(f"expect.{setting}.{name}", unknown_choice("action", name, places))
            elif places[name].loop:
                yield Fault(f"expect.{setting}.{name}", "is inside a loop; expect its effects, or the loop's result")


def _placed(document: Node, found: Iterable[Mismatch]) -> list[TestFailure]:
    return [
        TestFailure(path=path, line=document.line_of(path) or None, message=message, diff=diff)
        for path, message, diff in found
    ]


def _refuse_file(path: str) -> bytes:
    raise HooklineError("only `hookline test` can read a file beside the test; give base64 instead")
