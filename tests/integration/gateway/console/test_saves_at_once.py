"""Saves at the same moment, through two gateways of one cluster."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from local_cluster.services import Service, free_port, stop_all
from tests.integration.gateway.console.visitor import Html, Visitor

pytestmark = pytest.mark.parametrize("server", ["cluster"], indirect=True)

JOB = "name: main\ntrigger: {type: job}\nactions: []\n"
ROUNDS = 4


@pytest.fixture(scope="module")
def other_gateway(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    gateway = Service("gateway", "gateway-2", folder, free_port(), server.environment, None, server.program)
    gateway.launch()
    try:
        gateway.wait_until_ready()
        yield gateway
    finally:
        stop_all([gateway])


@pytest.fixture
def people(server, other_gateway, tenant):
    """Two at each gateway."""
    with ExitStack() as stack:
        yield [stack.enter_context(Visitor(each.url, tenant.key)) for each in (server, other_gateway) * 2]


def at_once(people, act):
    """The places of those who got through. All others were told of the conflict."""
    start = threading.Barrier(len(people))

    def when_ready(place):
        start.wait()
        return act(people[place], place).status_code

    with ThreadPoolExecutor(len(people)) as pool:
        statuses = list(pool.map(when_ready, range(len(people))))
    assert set(statuses) <= {204, 409}
    return [place for place, status in enumerate(statuses) if status == 204]


def opened(person, path):
    tags = Html(person.get(f"/admin{path}").text).tags
    return [each["value"] for _, each in tags if each.get("name") == "version"][-1]


@pytest.mark.parametrize("changes", [("title: {}",), ("# {}",), ("# {}", "title: {}", "title: {}", "# {}")])
def test_of_saves_of_one_job_one_is_kept_with_its_own_text(tenant, people, changes):
    people[0].submit("/editor/save", text=JOB)
    for turn in range(ROUNDS):
        version = opened(people[turn % 2], "/jobs/main/edit")
        texts = [JOB + changes[place % len(changes)].format(f"by {place} in {turn}") for place in range(len(people))]
        [winner] = at_once(
            people,
            lambda person, place, texts=texts, version=version: person.submit(
                "/editor/save", text=texts[place], name="main", version=version
            ),
        )
        assert tenant.read("/hooks/main/source")["text"] == texts[winner]
        assert tenant.read("/hooks/main").get("title") == next(iter(re.findall("title: (.*)", texts[winner])), None)


def test_of_saves_of_one_template_one_is_kept(tenant, people):
    tenant.put("/templates/a.txt", content="first")
    for version in range(1, ROUNDS + 1):
        [winner] = at_once(
            people,
            lambda person, place, version=version: person.submit(
                "/templates", path="a.txt", name="a.txt", version=version, text=f"{place} over {version}"
            ),
        )
        assert tenant.get("/templates/a.txt").text == f"{winner} over {version}"


def test_of_a_save_and_a_deletion_only_one_happens(tenant, people):
    for turn in range(ROUNDS):
        version = tenant.save("main")["version"]

        def act(person, place, turn=turn, version=version):
            if place == turn % 2:
                return person.submit("/jobs/main/delete", version=version)
            return person.submit("/editor/save", text=f"{JOB}title: Saved", name="main", version=version)

        [winner] = at_once(people[:2], act)
        assert tenant.get("/hooks/main").status_code == (404 if winner == turn % 2 else 200)
