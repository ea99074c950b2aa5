"""`check` and `apply`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hookline_cli.commands.options import AsJson
from hookline_cli.definitions.findings import Finding, has_errors
from hookline_cli.exits import Exit

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", readable=False, help="YAML or JSON files, and folders of them.")
]


def check(
    paths: Paths,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 for warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find the errors and warnings in definitions, without a server."""
    from hookline_cli.definitions.checking import load, warnings_among
    from hookline_cli.display.findings import show_findings
    from hookline_cli.display.terminal import say, say_json
    from hookline_cli.display.words import counted

    loaded = load(paths, os.environ)
    findings = [*loaded.findings, *warnings_among(loaded)]
    if as_json:
        checked = [{"kind": item.kind.name, "name": item.name, "file": item.document.file} for item in loaded.items]
        say_json({"definitions": checked, "findings": [finding._asdict() for finding in findings]})
    else:
        show_findings(findings)
        say(f"Checked {counted(loaded.files, 'file')}: {_tally(findings) or 'all is well'}.")
    if has_errors(findings) or (strict and findings):
        raise typer.Exit(Exit.FAILED)


def apply(paths: Paths, as_json: AsJson = False) -> None:
    """Check definitions, then save them on the server. Nothing is saved if one has an error."""
    from hookline_cli.client import Client
    from hookline_cli.definitions.applying import apply_all
    from hookline_cli.definitions.checking import load
    from hookline_cli.display.findings import show_findings
    from hookline_cli.display.terminal import Styled, bold, dim, say, say_json, say_table

    with Client.from_environment() as client:
        saved, findings = apply_all(client, load(paths, os.environ))
    if as_json:
        say_json({"saved": [one._asdict() for one in saved], "findings": [finding._asdict() for finding in findings]})
    else:
        colours = {"created": "green", "updated": "cyan", "unchanged": "dim"}
        say_table(
            [
                [Styled(change, colours[change]), kind, bold(name), dim(f"v{version}" if version else "")]
                for kind, name, change, version in saved
            ]
        )
        show_findings(findings)
        changes = ", ".join(f"{count:,} {change}" for change, count in Counter(one.change for one in saved).items())
        say("; ".join(filter(None, [changes or "Nothing was saved", _tally(findings)])), ".")
    if has_errors(findings):
        raise typer.Exit(Exit.FAILED)


def _tally(findings: Sequence[Finding]) -> str:
    from hookline_cli.display.words import counted

    severities = Counter(finding.severity for finding in findings)
    return ", ".join(counted(count, severity) for severity, count in sorted(severities.items()))
