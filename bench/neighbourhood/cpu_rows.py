"""Neighbours whose work takes much CPU."""

import asyncio
import io
from collections.abc import AsyncIterator

import pypdf

from neighbourhood.quiet import Probe
from neighbourhood.scene import RENDER, Act, Scene, row
from neighbourhood.stage import Stage
from rig import Api

# Near the limit of steps, which takes about 0.3 s.
HEAVY = "{% for a in range(400) %}{% for b in range(400) %}{{ (a * b) % 7 }}{% endfor %}{% endfor %}"
MERGE = {"name": "merge", "type": "merge_pdfs", "files": ["/part.pdf", "/part.pdf"], "filename": "merged.pdf"}


@row("Four tenants with renders of 0.3 s")
async def renders(scene: Scene) -> AsyncIterator[Act]:
    tenants, count = await scene.neighbours(4), scene.sized(20)
    for tenant in tenants:
        await tenant.save_job("heavy", RENDER | {"template": HEAVY})

    async def act() -> None:
        await asyncio.gather(*(tenant.publish("heavy", scene.new_numbers(count)) for tenant in tenants))
        await scene.until_succeeded(count * len(tenants))

    yield act


@row("A condition of 0.3 s")
async def condition(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(80)
    await tenant.save_job("heavy", RENDER, conditions=[{"template": HEAVY + "{{ setMatching(true) }}"}])

    async def act() -> None:
        await tenant.publish("heavy", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


async def own_merge(_: Stage, tenant: Api) -> Probe:
    await _upload_part(tenant)
    return Probe([MERGE], every_s=1)


@row("200 PDF merges; B merges too", probe=own_merge)
async def pdf_merges(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(200)
    await _upload_part(tenant)
    await tenant.save_job("merge", MERGE)

    async def act() -> None:
        await tenant.publish("merge", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


async def _upload_part(tenant: Api) -> None:
    writer, out = pypdf.PdfWriter(), io.BytesIO()
    for _ in range(20):
        writer.add_blank_page(595, 842)
    writer.write(out)
    await tenant.send("PUT", "/files/part.pdf", out.getvalue(), {"Content-Type": "application/pdf"})


@row("Saves a job of 500 actions again and again")
async def saves(scene: Scene) -> AsyncIterator[Act]:
    tenant = await scene.neighbour()

    async def act() -> None:
        [version] = scene.new_numbers(1)
        template = "{% for line in event.getData().lines %}{{ line.sku | upper }}: {{ line.price }}{% endfor %}" * 5
        await tenant.save_job(
            "long", *(RENDER | {"name": f"a{n}", "template": f"{version} {n} {template}"} for n in range(500))
        )
        await tenant.publish("long", [version])
        await scene.until_succeeded(1)

    yield act


ROWS = [renders, condition, pdf_merges, saves]
