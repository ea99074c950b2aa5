"""Errors and warnings, in the form that editors and CI jump to."""

from collections.abc import Sequence

from hookline_cli.definitions.findings import Finding
from hookline_cli.display.terminal import Styled, bold, dim, say


def show_findings(findings: Sequence[Finding]) -> None:
    for finding in sorted(findings, key=lambda finding: (finding.file, finding.line or 0)):
        say(
            bold(f"{finding.where}: "),
            Styled(f"{finding.severity}: ", "red" if finding.is_error else "yellow"),
            f"{finding.path}: " if finding.path else "",
            finding.message,
            dim(f" [{finding.code}]" if finding.code else ""),
        )
