"""Whether a tenant with very many jobs is dispatched as fast as one with ten, and what a save costs it."""

import argparse
import statistics
import sys
import time
from dataclasses import replace
from typing import NamedTuple

import uvloop

from display import Steps, positive, print_table, showing_steps, verdict
from hookline.model.ids import first_id_at
from hookline_load import MAX_RUNNING, Load, load_on, render
from rig import Cluster, cluster, cpu_s, operator_of, until
from workloads import DEADLINE_S, expect, in_lanes

FEW = 10
LEAST_SHARE = 0.8
SAVES_IN_FLIGHT = 4
LATER_SAVES = 9


class Figures(NamedTuple):
    dispatched_per_s: float
    ended_per_s: float
    dispatcher_cpu_ms: float


def trigger_of(number: int) -> tuple[dict[str, object], str | None]:
    """A job's trigger, and an event type that only it matches.

    Of every ten jobs, six have an exact type, one a wildcard, two a record trigger and one a web trigger.
    """
    place = number % FEW
    if place < 6:
        exact = f"app-{number // 100}.thing-{number}.changed"
        return {"type": "event", "event_type": exact}, exact
    if place == 6:
        pattern = f"*.archived-{number}" if number % 50 == 46 else f"area-{number}.*"
        return {"type": "event", "event_type": pattern}, pattern.replace("*", "order")
    if place < 9:
        return {"type": "record", "entity": f"entity-{number // 50}", "fields": [f"field{number}"]}, None
    return {"type": "web", "path": f"inbox-{number}/{{id}}"}, None


async def save_jobs(load: Load, jobs: int, steps: Steps) -> float:
    """Each has a template of its own, and every third a condition, which holds. Gives the seconds."""

    async def save(number: int) -> None:
        job = {
            "trigger": trigger_of(number)[0],
            "conditions": [{"expression": f"event.getData() > -{number + 1}"}] if number % 3 == 0 else [],
            "actions": [render("label", f"job-{number}-{{{{ event.getData() }}}}")],
        }
        await load.api.call("PUT", f"/hooks/job-{number}", job)
        if number and number % 1000 == 0:
            steps.retitle(f"Saving {jobs:,} jobs: {number:,} done")

    steps.begin(f"Saving {jobs:,} jobs")
    start = time.perf_counter()
    await in_lanes(SAVES_IN_FLIGHT, range(jobs), save)
    return time.perf_counter() - start


async def dispatch(load: Load, jobs: int, events: int) -> Figures:
    """The events go to all the jobs on event types in turn, and start one batch each."""
    types = [fitting for number in range(jobs) if (fitting := trigger_of(number)[1])]
    own = "SELECT count(*) FROM batches WHERE tenant = $1 AND id >= $2"
    arguments = tenant_with(jobs), first_id_at(time.time_ns() // 1_000_000)

    async def all_have_batches() -> bool:
        return bool(await load.database.fetchval(own, *arguments) >= events)

    dispatcher = load.rig.services["dispatcher"]
    cpu_before, start = cpu_s(dispatcher), time.perf_counter()
    await load.publish(events, lambda number: types[number % len(types)])
    await until(all_have_batches, DEADLINE_S)
    dispatched_s = time.perf_counter() - start
    await load.settle()
    ended_s, spent_s = time.perf_counter() - start, cpu_s(dispatcher) - cpu_before
    expect(await load.database.fetchval(own, *arguments), events, "number of batches")
    expect(await load.api.has_batches("error", "skipped"), False, "answer to whether any batch failed")
    return Figures(events / dispatched_s, events / ended_s, spent_s * 1000 / events)


async def save_to_batch_ms(load: Load) -> float:
    """From sending a new job until an event, published once the save has returned, has its batch."""

    async def save_and_start(number: int) -> None:
        job = f"later-{number}"
        await load.api.save_job(job, render("label", job))
        (event,) = await load.api.publish(job, [number])

        async def has_batch() -> object:
            return (await load.api.call("GET", "/batches", event_id=event))["items"]

        expect(await until(has_batch, DEADLINE_S, every_s=0.002), True, "answer to whether the new job ran")

    return statistics.median(await in_lanes(1, range(LATER_SAVES), save_and_start))


def tenant_with(jobs: int) -> str:
    return f"jobs-{jobs}"


async def measure(rig: Cluster, many: int, events: int, rounds: int, steps: Steps) -> dict[str, list[float]]:
    """Each figure with few jobs and with many. The two tenants take turns on one cluster."""
    async with load_on(rig) as common, operator_of(rig.services) as operator:
        loads = {
            jobs: replace(common, api=await operator.new_tenant(tenant_with(jobs), max_running=MAX_RUNNING))
            for jobs in (FEW, many)
        }
        saving_s = [await save_jobs(load, jobs, steps) for jobs, load in loads.items()]
        ran: dict[int, list[Figures]] = {jobs: [] for jobs in loads}
        for title in ("Warming up", *(f"Round {number + 1}" for number in range(rounds))):
            for jobs, load in loads.items():
                steps.begin(f"{title}, {jobs:,} jobs")
                ran[jobs].append(await dispatch(load, jobs, events))
        steps.begin("Saving more jobs, one at a time")
        later_ms = [await save_to_batch_ms(load) for load in loads.values()]
    medians = [Figures(*map(statistics.median, zip(*each[1:], strict=True))) for each in ran.values()]
    return {
        "Events dispatched/s": [each.dispatched_per_s for each in medians],
        "Batches ended/s": [each.ended_per_s for each in medians],
        "Batches ended/s, on first use of the jobs": [each[0].ended_per_s for each in ran.values()],
        "Dispatcher's CPU per event, ms": [each.dispatcher_cpu_ms for each in medians],
        "Saving all the jobs, s": saving_s,
        "From one more save to the next event's batch, ms": later_ms,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=positive, default=10_000)
    parser.add_argument("--events", type=positive, default=10_000, help="in each round")
    parser.add_argument("--rounds", type=positive, default=3)
    options = parser.parse_args()
    if options.jobs <= FEW:
        parser.error(f"--jobs must be more than {FEW}")
    with showing_steps(2 * options.rounds + 6) as steps:
        steps.begin("Starting the cluster")
        with cluster() as rig:
            figures = uvloop.run(measure(rig, options.jobs, options.events, options.rounds, steps))
    print_table(
        ["Jobs defined", str(FEW), f"{options.jobs:,}"],
        [[title, *(f"{each:,.{0 if each >= 100 else 2}f}" for each in pair)] for title, pair in figures.items()],
    )
    with_few, with_many = figures["Events dispatched/s"]
    finding = f"With {options.jobs:,} jobs, dispatch runs at {with_many / with_few:.0%} of its speed with {FEW}"
    sys.exit(not verdict(finding, f"at least {LEAST_SHARE:.0%}", with_many / with_few >= LEAST_SHARE))


if __name__ == "__main__":
    main()
