"""The warnings on a template, and on the files that it includes, extends or imports."""

from collections.abc import Iterator
from typing import NamedTuple

from hookline.core.catalog.search import Neighbours
from hookline.features.review.escaping import escape_of, escaped_again
from hookline.features.review.inspector import InspectedTemplate, TemplateTree
from hookline.features.review.names import OBJECTS, SEEN_ONLY, misuses, unknown_name
from hookline.features.review.references import Results, missing_site_data, no_such
from hookline.language.templates.functions import FUNCTIONS
from hookline.language.templates.usage import Access, Call, Role, Usage
from hookline.model.action import Action, Notice
from hookline.model.fields import TemplateFileName
from hookline.model.job import Job
from hookline.model.schedule import check_zone


class Finding(NamedTuple):
    code: str
    line: int | None
    message: str


class Setting(NamedTuple):
    """Where in a job a template is rendered."""

    job: Job
    action: Action | None
    name: str  # a path from the action or, with none, from the job
    sees: frozenset[str]
    results: Results


def on_setting(path: str, tree: TemplateTree, setting: Setting, neighbours: Neighbours) -> Iterator[Notice]:
    defined = tree.defined
    for source in tree.sources:
        accesses = [access for access in source.found.usage.accesses if access.name not in defined]
        for findings in (
            _wherever_rendered(source, accesses, neighbours),
            _on_names(source, accesses, setting.sees, defined) if tree.is_whole else (),
            _on_results(source, accesses, setting, neighbours),
        ):
            for finding in findings:
                yield _notice(path, finding, source.file)


def on_file_alone(path: str, source: InspectedTemplate, neighbours: Neighbours) -> Iterator[Notice]:
    """Checks only calls such as `event.getData()`: an including template may bind any name, even `event`, to data."""
    calls = [
        access
        for access in source.found.usage.accesses
        if access.name in OBJECTS and access.name not in source.found.usage.defined
        if any(isinstance(step, Call) for step in access.steps[:2])
    ]
    return (_notice(path, finding, None) for finding in _wherever_rendered(source, calls, neighbours))


def on_site_data_only(path: str, source: InspectedTemplate, neighbours: Neighbours) -> Iterator[Notice]:
    """For a connection's template."""
    accesses = [access for access in source.found.usage.accesses if access.name not in source.found.usage.defined]
    yield from (_notice(path, finding, None) for finding in _wherever_rendered(source, accesses, neighbours))
    for access in accesses:
        if access.name != "siteData" and access.name not in FUNCTIONS:
            message = f"{access.name:.100} has no value here: a connection's templates see siteData only"
            yield _notice(path, Finding("unknown_name", access.line, message), None)


def _notice(path: str, finding: Finding, file: str | None) -> Notice:
    message = f"line {finding.line}: {finding.message}" if finding.line else finding.message
    return Notice(finding.code, path, f"template file {file!r}, {message}" if file else message)


def _wherever_rendered(source: InspectedTemplate, accesses: list[Access], neighbours: Neighbours) -> Iterator[Finding]:
    fault, usage = source.found
    if fault:
        yield Finding("template_syntax", None, fault)
    for name in sorted(usage.files):
        if name not in neighbours.templates:
            yield Finding("unknown_reference", None, no_such(TemplateFileName(name)))
    for access in _distinct(accesses):
        yield from (Finding("unknown_name", access.line, message) for message in misuses(access))
    reads = list(_literal_reads("siteData", accesses))
    settled = {key for key, access in reads if access.role is Role.TESTED}  # the template checks for it
    for key, access in reads:
        if key not in settled:
            settled.add(key)
            yield from (Finding("unknown_reference", access.line, each) for each in missing_site_data(key, neighbours))
    yield from _on_dates(usage)


def _on_dates(usage: Usage) -> Iterator[Finding]:
    zones = set()
    for written, timezone, line in usage.dates:
        if written is not None and "%" not in written:
            advice = "date takes strftime's directives, such as '%Y-%m-%d %H:%M'"
            yield Finding("date_format", line, f"the format {written!r:.60} has no %, and is shown as it is; {advice}")
        if timezone and timezone not in zones:
            zones.add(timezone)
            try:
                check_zone(timezone)
            except ValueError as error:
                yield Finding("date_format", line, str(error))


def _on_names(
    source: InspectedTemplate, accesses: list[Access], sees: frozenset[str], defined: set[str]
) -> Iterator[Finding]:
    """A file serves many jobs, and may look for a name that only some give it."""
    settled = {access.name for access in accesses if _allows_absence(access, source)}.union(sees)
    if source.file:
        settled.update(SEEN_ONLY)
    for access in accesses:
        if access.name not in settled:
            settled.add(access.name)
            yield Finding("unknown_name", access.line, unknown_name(access.name, [*sees, *defined]))


def _allows_absence(access: Access, source: InspectedTemplate) -> bool:
    if any(isinstance(step, Call) for step in access.steps):
        return False
    may_be_given = source.file is not None or access.name in SEEN_ONLY
    return access.role is Role.DEFAULTED or (access.role is Role.TESTED and may_be_given)


def _on_results(
    source: InspectedTemplate, accesses: list[Access], setting: Setting, neighbours: Neighbours
) -> Iterator[Finding]:
    if source.file is None:  # a file may also name the actions of other jobs
        for name, access in dict(reversed(list(_literal_reads("runData", accesses)))).items():
            for message in setting.results.unreadable(name, setting.action, setting.name):
                yield Finding("unknown_reference", access.line, message)
    escape = escape_of(setting.action, setting.name)
    for access in accesses:
        for message in escaped_again(access, escape, setting.job, neighbours.templates):
            yield Finding("escaped_twice", access.line, message)


def _distinct(accesses: list[Access]) -> Iterator[Access]:
    first: dict[object, Access] = {}
    for access in accesses:
        if first.setdefault((access.name, access.steps), access) is access:
            yield access


def _literal_reads(name: str, accesses: list[Access]) -> Iterator[tuple[str, Access]]:
    for access in accesses:
        match access.steps:
            case ("get", Call((str(key), *_)), *_) if access.name == name:
                yield key, access
