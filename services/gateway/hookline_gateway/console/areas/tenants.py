"""The operator's pages."""

from starlette.responses import Response

from hookline.features.senders.sources import is_topic_name
from hookline.model.values import JsonObject
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/tenants")
async def list_tenants(visit: Visit) -> Response:
    return visit.page("operator/tenants", tenants=await visit.api.listing("/tenants", cursor=visit.query("cursor")))


@area.post("/tenants")
async def create_tenant(visit: Visit) -> Response:
    tenant = {"name": visit.field("name").strip(), "contact": visit.field("contact").strip() or None}
    created = await visit.api.send("POST", "/tenants", tenant)
    return visit.page("new_key", api_key=created["api_key"], onward=url("tenants", created["name"]))


@area.get("/tenants/{name}")
async def show_tenant(visit: Visit, name: str) -> Response:
    tenant = await visit.api.get(f"/tenants/{name}")
    return visit.page("operator/tenant", tenant=tenant, sources=await visit.api.every(f"/tenants/{name}/sources"))


@area.post("/tenants/{name}")
async def change_tenant(visit: Visit, name: str) -> Response:
    limits: JsonObject = {limit: visit.json_field(limit) for limit in ("max_running", "events_per_second")}
    domains = visit.field("from_domains").replace(",", " ").split()
    limits["from_domains"] = domains if domains or visit.field("limits_senders") else None
    await visit.api.send(
        "PATCH", f"/tenants/{name}", {"contact": visit.field("contact").strip() or None, "limits": limits}
    )
    return visit.done(url("tenants", name), f"Saved {name}")


@area.post("/tenants/{name}/keys")
async def create_tenant_key(visit: Visit, name: str) -> Response:
    wanted = {"name": visit.field("name").strip(), "scope": visit.field("scope")}
    created = await visit.api.send("POST", f"/tenants/{name}/keys", wanted)
    return visit.page("new_key", api_key=created["api_key"], onward=url("tenants", name))


@area.post("/tenants/{name}/sources")
async def save_source(visit: Visit, name: str) -> Response:
    chosen = visit.field("format")
    settings = {"format": "debezium", "decode": True} if chosen == "decoded" else {"format": chosen}
    saved = await visit.api.send("PUT", _source_path(visit, name), settings)
    return visit.done(url("tenants", name), f"Saved {saved['topic']}")


@area.post("/tenants/{name}/sources/delete")
async def delete_source(visit: Visit, name: str) -> Response:
    await visit.api.send("DELETE", _source_path(visit, name))
    return visit.done(url("tenants", name), f"Stopped reading {visit.field('topic')}")


def _source_path(visit: Visit, tenant: str) -> str:
    if not is_topic_name(topic := visit.field("topic").strip()):
        raise ProblemError(422, "a topic's name is 1 to 249 letters, digits, dots, dashes and underscores")
    return f"/tenants/{tenant}/sources/{topic}"


@area.post("/tenants/{name}/delete")
async def delete_tenant(visit: Visit, name: str) -> Response:
    if visit.field("name").strip() != name:
        raise ProblemError(422, "type the tenant's name, to show that you mean this one")
    await visit.api.send("DELETE", f"/tenants/{name}")
    return visit.done(url("tenants"), f"Deleted {name}")
