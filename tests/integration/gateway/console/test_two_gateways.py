"""People at two gateways of one cluster: saves at the same moment, revoked keys, bulk cancel and dead letters."""

import json
import re
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from hookline_gateway.console.areas.bulk import PER_STEP
from local_cluster.services import Service, free_port, stop_all
from tests.integration.gateway.api.test_dead_letters import publish
from tests.integration.gateway.console.visitor import Html, Visitor, text_of
from tests.support.actions import on_event, render
from tests.support.client import Tenant, cloud_event, expect
from tests.support.waiting import eventually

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


@pytest.fixture
def operators(server, other_gateway, operator):
    with Visitor(server.url, operator.key) as one, Visitor(other_gateway.url, operator.key) as other:
        yield one, other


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


@pytest.mark.parametrize("by_operator", [False, True])
def test_a_key_revoked_at_one_gateway_stops_at_both(server, other_gateway, tenant, people, operators, by_operator):
    key = expect(tenant.post("/keys"), 201)
    revoker, keys = (operators[0], f"/tenants/{tenant.name}/keys") if by_operator else (people[0], "/keys")
    with ExitStack() as stack:
        urls = (other_gateway.url, server.url)
        sessions = [stack.enter_context(Visitor(url, key["api_key"])) for url in urls]  # so both have it cached
        programs = [stack.enter_context(Tenant(url, key["api_key"], tenant.name)) for url in urls]
        assert revoker.submit(f"{keys}/{key['id']}/delete").status_code == 204
        assert programs[0].post("/keys").status_code == 401  # at once: it cannot leave a successor
        for session, program in zip(sessions, programs, strict=True):
            eventually(lambda program=program: program.get("/hooks").status_code == 401)
            assert "The session has ended" in text_of(session.submit("/editor/save", text=JOB))
    assert tenant.items("/hooks") == [] and len(tenant.items("/keys")) == 1


def in_bulk(visitors, path, after_count=lambda: None):
    """Counts at the first gateway, and sends each step to the next. Returns the text of each answer."""
    tags = Html(visitors[0].get(f"/admin{path}").text).tags
    form = {each["name"]: each["value"] for _, each in tags if each.get("name") in ("cursor", "total")}
    after_count()
    steps = []
    while True:
        answer = visitors[(len(steps) + 1) % 2].submit(path, **form).raise_for_status()
        steps.append(text_of(answer))
        if not (following := Html(answer.text).values("span", "hx-vals")):
            return steps
        form |= json.loads(following[0])


def test_a_bulk_cancel_goes_on_at_either_gateway_and_ends_what_it_counted_once(tenant, people):
    def count(status):
        return len(tenant.items("/batches", status=status, limit=1_000))

    total, later = PER_STEP + 20, []
    tenant.save("ask", {"name": "may", "type": "approval"}, trigger=on_event("tick"))
    events = json.dumps([cloud_event("tick") for _ in range(total)])
    expect(tenant.post("/events", content=events, headers={"Content-Type": "application/cloudevents-batch+json"}), 202)
    eventually(lambda: count("waiting") == total, 120)
    first, last = in_bulk(people, "/bulk/cancel?job=ask", lambda: later.append(tenant.start("ask")))
    assert first.startswith(f"Cancelled {PER_STEP} unended batches of {total}")
    assert last == f"Cancelled {total} unended batches Back to the list"
    assert count("cancelled") == total
    assert tenant.read(f"/batches/{later[0]}", wait=10)["status"] == "waiting"


async def test_letters_of_a_real_source_are_re_driven_once_or_discarded(server, tenant, operators):
    one, other = operators
    topic, sources = f"shop.{uuid.uuid4().hex}", f"/tenants/{tenant.name}/sources"
    tenant.save("heard", render("say"), trigger=on_event("tick"))
    ticks = (json.dumps(cloud_event("tick")).encode() for _ in range(2))
    await publish(server.environment["HOOKLINE_KAFKA_SERVERS"], topic, b"{torn", *ticks)

    def letters():
        return re.findall(r'href="/admin(/dead-letters/\w+)"', other.get(f"/admin/dead-letters?topic={topic}").text)

    assert one.submit(sources, topic=topic, format="debezium").status_code == 204
    eventually(lambda: len(letters()) == 3, 120)
    asked = other.submit(sources, topic=topic, format="cloudevents")
    [over] = Html(asked.text).values("button", "value")
    assert other.submit(sources, topic=topic, format="cloudevents", over=over).status_code == 204
    whole = next(letter for letter in letters() if "tick" in one.read(letter))
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(lambda each: each.submit(f"{whole}/redrive").status_code, operators)) == [204, 404]
    assert in_bulk(operators, f"/bulk/redrive?topic={topic}")[-1].startswith("Re-drove 1 dead letter Passed over 1")
    assert in_bulk(operators, f"/bulk/discard?topic={topic}")[-1].startswith("Discarded 1 dead letter")
    assert letters() == []
    eventually(lambda: len(tenant.items("/batches", status="success")) == 2)
    assert one.submit(f"{sources}/delete", topic=topic).status_code == 204
