"""Runs many seeds of the simulation on every core, or replays one."""

import argparse
import contextlib
import multiprocessing
import signal
import sys
import time
import traceback
from collections import Counter

from tests.simulation.world import simulate
from tests.support.garbage import collect_garbage_less_often

LONGEST_SEED_S = 600
SEEDS_FOR_A_PROCESS = 500
PROGRESS_EVERY = 1_000


def replay(seed):
    outcome = simulate(seed)
    print(*outcome.trace, *outcome.violations, f"fingerprint {outcome.fingerprint}", sep="\n")
    return bool(outcome.violations)


def explore(seeds, minutes, processes):
    seen, done, failed = Counter(), 0, []
    deadline = time.monotonic() + 60 * minutes
    forking = multiprocessing.get_context("fork")  # no other kind of child finds the functions of a `__main__`
    with (
        forking.Pool(processes, _prepare, maxtasksperchild=SEEDS_FOR_A_PROCESS) as pool,
        contextlib.suppress(multiprocessing.TimeoutError, KeyboardInterrupt),
    ):
        results = pool.imap_unordered(_try_seed, seeds)
        while done < len(seeds) and (left_s := deadline - time.monotonic()) > 0:
            seed, violations, its_seen = results.next(left_s)
            seen, done = seen + its_seen, done + 1
            if violations:
                failed.append(seed)
                print(f"seed {seed}: {violations[0]:.1000}", flush=True)
            if done % PROGRESS_EVERY == 0:
                print(f"{done:,} seeds so far", flush=True)
    print(*(f"{count:9,} {name}" for name, count in sorted(seen.items())), sep="\n")
    print(f"{len(failed):,} of {done:,} seeds failed", *sorted(failed))
    return bool(failed) or not done


def _prepare():
    collect_garbage_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the run with its summary
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"the seed took more than {LONGEST_SEED_S} s"))


def _try_seed(seed):
    signal.alarm(LONGEST_SEED_S)
    try:
        outcome = simulate(seed)
    except BaseException:
        return seed, [traceback.format_exc(limit=-3)], Counter()
    finally:
        signal.alarm(0)
    return seed, outcome.violations[:1], outcome.seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--minutes", type=float, default=90, help="stop after this long, with the seeds done so far")
    parser.add_argument("--processes", type=int, help="by default one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run this one, and print all that happens")
    given = parser.parse_args()
    if given.replay is not None:
        sys.exit(replay(given.replay))
    sys.exit(explore(range(given.first, given.first + given.seeds), given.minutes, given.processes))
