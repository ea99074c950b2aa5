"""Hookline, DBOS and Temporal on the same work, one after another, each on fresh servers in every round."""

import argparse
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
import uvloop

import chart
from contestants import CONTESTANTS
from display import positive, showing_steps
from findings import HEADINGS, Findings, shown
from targets import print_targets
from workloads import Row

FEWEST_RUNS = 2  # that have percentiles

Plan = dict[str, dict[Row, int]]


async def run(plan: Plan, rounds: int) -> Findings:
    findings = Findings()
    with showing_steps(rounds * sum(len(sizes) + 1 for sizes in plan.values())) as steps:
        for number in range(1, rounds + 1):
            for name, sizes in plan.items():
                title = f"Round {number} of {rounds}, {CONTESTANTS[name].title}"
                steps.begin(f"{title}: starting")
                async with CONTESTANTS[name].started() as measure:
                    for row, size in sizes.items():
                        steps.begin(f"{title}: {row}, {size:,}")
                        result = await measure(row, size)
                        steps.note(f"{title}: {row}: {shown(result.figure)} {HEADINGS[row].unit}")
                        findings.add(row, name, result)
    return findings


def plan_of(options: argparse.Namespace) -> Plan:
    plan = {
        name: {
            row: max(FEWEST_RUNS, round((options.size or size) * options.scale))
            for row, size in contestant.sizes.items()
            if row in options.rows
        }
        for name, contestant in CONTESTANTS.items()
        if name in options.only
    }
    return {name: sizes for name, sizes in plan.items() if sizes}


def as_json(findings: Findings) -> bytes:
    report = {
        "at": datetime.now(UTC),
        "machine": {"cores": os.cpu_count(), "system": platform.platform(), "python": platform.python_version()},
        "versions": {package: version(package) for package in ("hookline", "dbos", "temporalio")},
        "medians": {row: findings.medians(row) for row in findings.results},
        "rounds": findings.results,
    }
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    print(f"Wrote {path}")


def main() -> None:
    rows = [row.value for row in Row]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=1, help="the figures are medians over them (default: 1)")
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--size", type=positive, help="runs or elements in every row, in place of each one's own")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    parser.add_argument("--json", type=Path, default=Path(".hookline/compare.json"), help="default: %(default)s")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    options = parser.parse_args()
    if not (plan := plan_of(options)):
        parser.error("none of these contestants runs any of these rows")
    findings = uvloop.run(run(plan, options.rounds))
    findings.print_tables()
    print_targets(findings)
    save(options.json, as_json(findings))
    if options.chart:
        save(options.chart, chart.draw(findings).encode())


if __name__ == "__main__":
    main()
