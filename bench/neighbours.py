"""Whether a tenant can hurt another: quiet tenant B is timed alone, and then beside each thing that A may do."""

import argparse
import asyncio
import sys
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import aiohttp
import uvloop

from local_cluster.errors import ClusterError
from neighbourhood import backlog_rows, bytes_rows, cpu_rows, database_rows, gateway_rows
from neighbourhood.memory_limits import MemoryWatch
from neighbourhood.quiet import JOB, Delays, probing
from neighbourhood.scene import Row, Scene
from neighbourhood.stage import Setup, Stage, staged

KINDS = bytes_rows, cpu_rows, database_rows, gateway_rows, backlog_rows
ROWS = {row.name: row for rows in KINDS for row in rows.ROWS}
MOST_TIMES = 30  # B's p99 beside A, against its p50 alone
WARM_UP_EVENTS = 5
ALONE_EVENTS = 20
HEADINGS = ("Tenant A", "B alone: p50, p99", "Beside A: p50, p99", "Times", "B's events", "Seconds", "Most memory", "")


@dataclass
class Result:
    row: Row
    alone: Delays
    beside: Delays = field(default_factory=Delays)
    seconds: float = 0
    memory: str = ""
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    @property
    def holds(self) -> bool:
        return not self.failure and self.beside.p99 <= MOST_TIMES * self.alone.p50

    def cells(self) -> list[str]:
        alone, beside = self.alone, self.beside
        cells = [self.row.title, f"{alone.p50:,.0f}, {alone.p99:,.0f} ms"]
        if self.failure:
            return [*cells, "", "", "", "", self.memory, f"FAILED: {self.failure}"]
        cells += [f"{beside.p50:,.0f}, {beside.p99:,.0f} ms", f"{beside.p99 / alone.p50:.1f}", str(len(beside))]
        return [*cells, f"{self.seconds:.0f}", self.memory, "; ".join(self.notes + ([] if self.holds else ["MISSED"]))]


async def measure(row: Row, stage: Stage, options: argparse.Namespace) -> Result:
    quiet = await stage.operator.new_tenant(f"quiet-{row.name}")
    probe = await row.probe(stage, quiet)
    await quiet.save_job(JOB, *probe.actions)
    async with probing(quiet, probe):
        await asyncio.sleep(WARM_UP_EVENTS * probe.every_s)
    async with probing(quiet, probe) as alone:
        await asyncio.sleep(ALONE_EVENTS * probe.every_s)
    scene = Scene(stage, row.name, options.scale)
    result = Result(row, alone, notes=scene.notes)
    try:
        async with row.play(scene) as act:
            watch = MemoryWatch(stage.services)

            async def keep_acting() -> None:
                async with probing(quiet, probe) as result.beside:
                    began = time.monotonic()
                    await act()
                    while row.repeats and time.monotonic() < began + options.seconds:
                        await act()
                    result.seconds = time.monotonic() - began

            await _first_of(keep_acting(), watch.enforce())
            [(kind, peak)] = watch.peaks.most_common(1)
            result.memory = f"{peak >> 20:,} MiB, {kind}"
    except (ClusterError, aiohttp.ClientError) as error:
        result.failure = str(error).partition("\n")[0]
    return result


async def _first_of(*works: Awaitable[None]) -> None:
    done, pending = await asyncio.wait(map(asyncio.ensure_future, works), return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
    await asyncio.gather(*done)


async def run(options: argparse.Namespace) -> bool:
    """Rows of one set-up share an installation, until one of them fails."""
    rows = sorted((ROWS[name] for name in options.rows), key=lambda row: list(Setup).index(row.setup))
    all_hold, in_use = True, None
    _print(HEADINGS)
    _print(["---"] * len(HEADINGS))
    async with AsyncExitStack() as stack:
        for row in rows:
            if row.setup is not in_use:
                await stack.aclose()
                stage = await stack.enter_async_context(staged(row.setup))
            result = await measure(row, stage, options)
            _print(result.cells())
            all_hold &= result.holds
            in_use = None if result.failure or row.setup is Setup.CLUSTER_OF_ITS_OWN else row.setup
    return all_hold


def _print(cells: list[str] | tuple[str, ...]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW")
    parser.add_argument("--list", action="store_true", help="name the rows")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of A's work")
    parser.add_argument("--seconds", type=float, default=20, help="A repeats its work for at least this long")
    options = parser.parse_args()
    if options.list:
        print("\n".join(f"{row.name:22}{row.title}" for row in ROWS.values()))
    elif not uvloop.run(run(options)):
        sys.exit(f"A row failed, or B's p99 was over {MOST_TIMES} times its p50 alone")


if __name__ == "__main__":
    main()
