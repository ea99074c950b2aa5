import random

from hookline.core.catalog.triggers import TriggerIndex
from hookline.features.installed.action_types import installed_action_types
from hookline.model.events import Event
from hookline.model.job import JobVersion, parse_job

TYPES = installed_action_types()


def saved(name, trigger, order=0):
    return JobVersion(parse_job({"name": name, "trigger": trigger, "order": order, "actions": []}, TYPES), 1)


def test_the_index_finds_what_a_look_at_every_job_would_while_jobs_come_and_go():
    chance, jobs, index, found = random.Random(1), {}, TriggerIndex([]), 0

    def text(pieces):
        return chance.choice(["", "", "hookline."]) + "".join(chance.choices(pieces, k=chance.randint(1, 4)))

    for _ in range(1_000):
        if (name := f"job{chance.randrange(40)}") in jobs:
            index.remove(jobs.pop(name))
        if chance.random() < 0.8:
            jobs[name] = saved(name, {"type": "event", "event_type": text("ab.*")}, chance.randrange(3))
            index.add(jobs[name])
        event_type = text("aab.*")
        fitting = [each for each in jobs.values() if each.job.trigger.fits(event_type)]
        fitting.sort(key=lambda each: (each.job.order, each.job.name))
        assert index.fitting(Event("acme", "event", event_type, 0, "")) == fitting
        found += len(fitting)
    assert found > 1_000


def test_a_removed_web_job_frees_its_path():
    orders = saved("orders", {"type": "web", "path": "orders/{id}"})
    index = TriggerIndex([orders])
    assert [route.saved for route in index.web_routes(["orders", "7"])] == [orders]
    index.remove(orders)
    assert index.web_routes(["orders", "7"]) == []
