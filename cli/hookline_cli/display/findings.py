"""Errors and warnings, in the form that editors and CI jump to."""

from collections import Counter
from collections.abc import Sequence

from hookline_cli.definitions.findings import Finding
from hookline_cli.display.formatting import counted
from hookline_cli.display.terminal import Styled, bold, dim, say


def tally(findings: Sequence[Finding]) -> str:
    severities = Counter(finding.severity for finding in findings)
    return ", ".join(counted(count, severity) for severity, count in sorted(severities.items()))


def show_findings(findings: Sequence[Finding]) -> None:
    for finding in sorted(findings, key=lambda finding: (finding.file, finding.line or 0)):
        say(
            bold(f"{finding.where}: "),
            Styled(f"{finding.severity}: ", "red" if finding.is_error else "yellow"),
            f"{finding.path}: " if finding.path else "",
            finding.message,
            dim(f" [{finding.code}]" if finding.code else ""),
        )
