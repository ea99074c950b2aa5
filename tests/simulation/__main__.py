"""Runs many seeds of the simulation, or replays one."""

import argparse
import sys
from collections import Counter

from tests.simulation.world import simulate


def replay(seed):
    outcome = simulate(seed)
    print(*outcome.trace, *outcome.violations, f"fingerprint {outcome.fingerprint}", sep="\n")
    return bool(outcome.violations)


def explore(seeds):
    seen, failed = Counter(), 0
    for seed in seeds:
        outcome = simulate(seed)
        seen += outcome.seen
        if outcome.violations:
            failed += 1
            print(f"seed {seed}: {outcome.violations[0]}", flush=True)
    print(*(f"{count:9,} {name}" for name, count in sorted(seen.items())), sep="\n")
    print(f"{failed:,} of {len(seeds):,} seeds failed")
    return bool(failed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run this one, and print all that happens")
    given = parser.parse_args()
    sys.exit(explore(range(given.first, given.first + given.seeds)) if given.replay is None else replay(given.replay))
