"""The operator's pages."""

from urllib.parse import quote

from starlette.responses import Response

from hookline.features.senders.sources import is_topic_name
from hookline.model.values import JsonObject, dump_json
from hookline_gateway.console.client import ProblemError, ignoring
from hookline_gateway.console.conditional_writes import delete_as_opened, save_as_opened, version_in
from hookline_gateway.console.formatting import as_json, url
from hookline_gateway.console.new_keys import show_new_key
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/tenants")
async def list_tenants(visit: Visit) -> Response:
    return visit.page("operator/tenants", tenants=await visit.api.listing("/tenants", cursor=visit.query("cursor")))


@area.post("/tenants")
async def create_tenant(visit: Visit) -> Response:
    tenant = {"name": visit.field("name").strip(), "contact": visit.field("contact").strip() or None}
    return await show_new_key(visit, "/tenants", tenant, url("tenants", tenant["name"]))


@area.get("/tenants/{name}")
async def show_tenant(visit: Visit, name: str) -> Response:
    found = await visit.api.request("GET", f"/tenants/{name}")
    sources = await visit.api.every(f"/tenants/{name}/sources")
    keys = await visit.api.listing(f"/tenants/{name}/keys", cursor=visit.query("cursor"))
    outlets = await visit.api.every(f"/tenants/{name}/outlets")
    return visit.page(
        "operator/tenant", tenant=found.json, version=version_in(found), sources=sources, outlets=outlets, keys=keys
    )


@area.post("/tenants/{name}")
async def change_tenant(visit: Visit, name: str) -> Response:
    limits: JsonObject = {limit: visit.json_field(limit) for limit in ("max_running", "events_per_second")}
    domains = visit.field("from_domains").replace(",", " ").split()
    limits["from_domains"] = domains if visit.field("limits_senders") else None
    if domains and not visit.field("limits_senders") and not visit.field("had_domains"):
        raise ProblemError(422, "not saved: tick the box to allow mail only from these domains, or remove them")
    change = {"contact": visit.field("contact").strip() or None, "limits": limits}
    await save_as_opened(visit, "tenant", f"/tenants/{name}", change, is_new=False, shown=_shown, method="PATCH")
    return visit.done(url("tenants", name), f"Saved {name}")


def _shown(tenant: JsonObject) -> str:
    return as_json({"contact": tenant["contact"], **tenant["limits"]})


@area.post("/tenants/{name}/keys")
async def create_tenant_key(visit: Visit, name: str) -> Response:
    wanted = {"name": visit.field("name").strip(), "scope": visit.field("scope")}
    return await show_new_key(visit, f"/tenants/{name}/keys", wanted, url("tenants", name))


@area.post("/tenants/{name}/keys/{key_id}/delete")
async def revoke_tenant_key(visit: Visit, name: str, key_id: str) -> Response:
    await visit.api.send("DELETE", f"/tenants/{name}/keys/{key_id}")
    return visit.done(url("tenants", name), "Revoked the key")


@area.post("/tenants/{name}/sources")
async def save_source(visit: Visit, name: str) -> Response:
    chosen = visit.field("format")
    settings = {"format": "debezium", "decode": True} if chosen == "decoded" else {"format": chosen}
    path, topic = _topic_path(visit, name, "sources"), visit.field("topic").strip()
    expected = {"if-match": quote(over)} if (over := visit.field("over")) else {"if-none-match": "*"}
    with ignoring(412):
        await visit.api.request("PUT", path, body=dump_json(settings).encode(), headers=expected)
        return visit.done(url("tenants", name), f"Saved {topic}")
    if (there := await visit.api.find(path)) is None:
        raise ProblemError(409, f"not saved: someone has just removed {topic}; save it again")
    question = f"The topic {topic} is already read, as {there['format']}{', decoded' if there['decode'] else ''}."
    return visit.ask(question, "over", {"Save it anyway": there["version"]})


@area.post("/tenants/{name}/sources/delete")
async def delete_source(visit: Visit, name: str) -> Response:
    await delete_as_opened(visit, "topic's format", _topic_path(visit, name, "sources"))
    return visit.done(url("tenants", name), f"Stopped reading {visit.field('topic')}")


@area.post("/tenants/{name}/outlets")
async def grant_outlet(visit: Visit, name: str) -> Response:
    granted = await visit.api.send("PUT", _topic_path(visit, name, "outlets"))
    return visit.done(url("tenants", name), f"Granted {granted['topic']}")


@area.post("/tenants/{name}/outlets/delete")
async def revoke_outlet(visit: Visit, name: str) -> Response:
    await visit.api.send("DELETE", _topic_path(visit, name, "outlets"), discard=visit.field("discard"))
    return visit.done(url("tenants", name), f"Revoked {visit.field('topic')}")


def _topic_path(visit: Visit, tenant: str, kind: str) -> str:
    if not is_topic_name(topic := visit.field("topic").strip()):
        raise ProblemError(422, "a topic's name is 1 to 249 letters, digits, dots, dashes and underscores")
    return f"/tenants/{tenant}/{kind}/{topic}"


@area.post("/tenants/{name}/delete")
async def delete_tenant(visit: Visit, name: str) -> Response:
    if visit.field("name").strip() != name:
        raise ProblemError(422, "type the tenant's name, to show that you mean this one")
    await delete_as_opened(visit, "tenant", f"/tenants/{name}")
    return visit.done(url("tenants"), f"Deleted {name}")
