"""An entity's records. An id is a query parameter, since a browser would rewrite one such as `..` in a path."""

from collections import Counter

from starlette.responses import Response

from hookline.model.values import JsonObject, dump_json
from hookline_gateway.console import record_filters
from hookline_gateway.console.client import Answer, Listing, ProblemError
from hookline_gateway.console.conditional_writes import NOTHING, delete_as_opened, deleted_meanwhile, save_as_opened
from hookline_gateway.console.formatting import url
from hookline_gateway.console.record_writes import record_text
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_COLUMNS = 5
MOST_FIELDS_OFFERED = 100
MOST_HELD_SHOWN = 5


@area.get("/records/{entity}")
async def list_records(visit: Visit, entity: str) -> Response:
    schema, refusal = (await visit.api.get(f"/entities/{entity}")).get("schema"), None
    try:
        wanted = {"criteria": record_filters.criteria_in(visit), **visit.queries("order", "cursor")}
        records = await visit.api.listing(f"/records/{entity}", **wanted)
    except ProblemError as problem:
        if problem.status not in (400, 422):
            raise
        records, refusal = Listing([], None), str(problem)  # shown beside the filter, so that it can be mended
    fields = Counter(field for record in records.rows for field in record["data"])
    known = [*dict.fromkeys([*(schema.get("properties", ()) if isinstance(schema, dict) else ()), *fields])]
    return visit.page(
        "records/list",
        entity=entity,
        records=records,
        columns=[field for field, _ in fields.most_common(MOST_COLUMNS)],
        refusal=refusal,
        conditions=record_filters.conditions_in(visit),
        fields=[*map(record_filters.field_path, known[:MOST_FIELDS_OFFERED]), *record_filters.OWN_FIELDS],
        record_filters=record_filters,
    )


@area.get("/records/{entity}/record")
async def show_record(visit: Visit, entity: str) -> Response:
    await visit.api.get(f"/entities/{entity}")
    record_id = visit.request.query_params.get("id")
    record = await visit.api.get(f"/records/{entity}/{record_id}") if record_id else None
    held = Listing([], None)
    if record:
        held = await visit.api.listing(
            "/processes", status="deferred", entity=entity, record=record_id, limit=MOST_HELD_SHOWN
        )
    return visit.page("records/record", entity=entity, record=record, held=held)


@area.post("/records/{entity}/create")
async def create_record(visit: Visit, entity: str) -> Response:
    return await _create(visit, entity, visit.field("id").strip() or None)


async def _create(visit: Visit, entity: str, record_id: str | None) -> Response:
    new = {"id": record_id, "data": _data(visit), "published": bool(visit.field("published"))}
    return _written(visit, entity, await visit.api.request("POST", f"/records/{entity}", body=dump_json(new).encode()))


@area.post("/records/{entity}/record")
async def change_record(visit: Visit, entity: str) -> Response:
    record_id = visit.request.query_params.get("id")
    path, data = f"/records/{entity}/{record_id}", _data(visit)
    # Read now, so that a save over another person's change also removes the fields that they added.
    if (stored := await visit.api.find(path)) is None:
        if visit.field("over") != NOTHING:
            raise deleted_meanwhile("record")
        return await _create(visit, entity, record_id)
    removed = [name for name in stored["data"] if name not in data]
    patch = {"data": data, "published": bool(visit.field("published"))} | ({"remove": removed} if removed else {})
    answer = await save_as_opened(visit, "record", path, patch, is_new=False, shown=record_text, method="PATCH")
    return _written(visit, entity, answer)


@area.post("/records/{entity}/delete")
async def delete_record(visit: Visit, entity: str) -> Response:
    answer = await delete_as_opened(visit, "record", f"/records/{entity}/{visit.request.query_params.get('id')}")
    return _written(visit, entity, answer)


def _data(visit: Visit) -> JsonObject:
    if not isinstance(data := visit.json_field("text"), dict):
        raise ProblemError(422, 'the data must be a JSON object, such as {"name": "Ada"}')
    return data


def _written(visit: Visit, entity: str, answer: Answer) -> Response:
    if answer.status == 202:
        return visit.done(url("processes", answer.json["id"]), "A before job has deferred the write")
    if answer.status == 204:
        return visit.done(url("records", entity), "Deleted the record")
    return visit.done(url("records", entity, "record", id=answer.json["id"]), "Saved the record")
