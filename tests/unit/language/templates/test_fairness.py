import asyncio
import threading
from contextvars import copy_context

from hookline.language.templates import Exposed, Renderer
from hookline.model.limits import Limits
from hookline.sharing.heavy import THREADS
from hookline.sharing.serving import served_tenant

HEAVY = "{% for _ in range(5000) %}{% endfor %}"  # too much for the event loop


class Door(Exposed):
    """Stands for a render of any length."""

    __slots__ = ("opened",)
    exposed = {"wait": "wait"}

    def __init__(self):
        self.opened = threading.Event()

    def wait(self):
        assert threading.current_thread() is not threading.main_thread()
        return self.opened.wait(30)


def start(tenant, source, **names):
    context = copy_context()
    context.run(served_tenant.set, tenant)
    return asyncio.create_task(Renderer(names, {}, Limits()).text("template", HEAVY + source), context=context)


async def test_a_tenant_with_many_endless_renders_leaves_threads_for_the_others():
    door, greedy = Door(), "greedy"
    held = [start(greedy, "{{ door.wait() }}", door=door) for _ in range(5 * THREADS)]
    try:
        assert (await asyncio.wait_for(start("quiet", "done"), 20)).value == "done"
        assert not any(render.done() for render in held)
    finally:
        door.opened.set()
    assert len({rendered.value for rendered in await asyncio.gather(*held)}) == 1


async def test_with_every_thread_taken_a_newcomer_is_next():
    first, later, greedy = Door(), Door(), [f"greedy-{number}" for number in range(THREADS)]
    held = [start(tenant, "{{ door.wait() }}", door=door) for door in (first, later, later) for tenant in greedy]
    newcomer = start("newcomer", "done")
    await asyncio.sleep(0)  # each has asked for its turn
    first.opened.set()
    try:
        assert (await asyncio.wait_for(newcomer, 20)).value == "done"
    finally:
        later.opened.set()
    await asyncio.gather(*held)


async def test_a_render_that_is_given_up_frees_its_tenants_turn():
    door, tenant = Door(), "greedy"
    given_up = start(tenant, "{{ door.wait() }}", door=door)
    await asyncio.sleep(0)
    given_up.cancel()
    try:
        assert (await asyncio.wait_for(start(tenant, "done"), 20)).value == "done"
    finally:
        door.opened.set()
