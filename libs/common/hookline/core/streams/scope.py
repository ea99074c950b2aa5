"""What templates see of the event, the earlier results and the tenant's site data."""

from collections.abc import Callable
from typing import Any

from hookline.adapters.http.responses import NOT_TEXT, claims_data, is_response, why_no_items
from hookline.core.catalog.catalog import Catalog
from hookline.engine.state import ActionState
from hookline.language.templates import Exposed, Headers, Renderer, Secret, is_record, note_secret
from hookline.language.templates.exposed import Unplaceable
from hookline.language.templates.render import current
from hookline.language.templates.site_keys import note_missing_site_data
from hookline.model.entries import ElementCreated
from hookline.model.events import Event, FirstOfGroup
from hookline.model.limits import Limits
from hookline.model.times import format_time
from hookline.model.values import Json, JsonObject


class EventView(Exposed):
    __slots__ = ("_catalog", "_event")

    exposed = {
        "getData": "data",
        "getEvents": "events",
        "getAttributes": "attributes",
        "getRecord": "record",
        "getRecordId": "record_id",
        "getPrevious": "previous",
        "getChangedFields": "changed_fields",
        "getRequest": "request",
        "getId": "id",
        "getType": "type",
        "isImport": "is_import",
        "getActor": "actor",
        "getSourceHook": "source_job",
        "getSourceBatch": "source_batch",
        "getSourceAction": "source_action",
    }

    def __init__(self, event: Event, catalog: Catalog) -> None:
        self._event = event
        self._catalog = catalog

    def data(self) -> Json:
        return _revealed(self._catalog, self._event.payload, self._event.sealed)

    def events(self) -> list["EventView"]:
        group = self._event.group if isinstance(self._event, FirstOfGroup) else [self._event]
        return [EventView(event, self._catalog) for event in group]

    def attributes(self) -> JsonObject:
        return self._event.attributes or {}

    def record(self) -> JsonObject | None:
        return self._event.change.record if self._event.change else None

    def record_id(self) -> Json:
        return self._event.change.record["id"] if self._event.change else None

    def previous(self) -> JsonObject | None:
        return self._event.change.previous if self._event.change else None

    def changed_fields(self) -> list[str]:
        return self._event.change.changed_fields() if self._event.change else []

    def request(self) -> JsonObject | None:
        if (request := self._event.request) is None:
            return None
        return {
            "method": request.method,
            "path": request.path,
            "params": request.params,
            "query": request.query,
            "headers": Headers(request.headers),
            "body": request.body,
        }

    def id(self) -> str | None:
        return self._event.id

    def type(self) -> str:
        return self._event.type

    def is_import(self) -> bool:
        return bool(self._event.change and self._event.change.imported)

    def actor(self) -> str | None:
        return self._event.actor

    def source_job(self) -> JsonObject | None:
        return {"name": caller.job, "title": caller.title} if (caller := self._event.caller) else None

    def source_batch(self) -> JsonObject | None:
        return {"id": caller.batch} if (caller := self._event.caller) else None

    def source_action(self) -> JsonObject | None:
        return {"name": caller.action} if (caller := self._event.caller) else None


class UnparsedResponse(dict[str, Any]):
    """A response with no `responseData`. Reading a null field warns or fails, so it is not taken for an empty body."""

    __slots__ = ("_action",)

    def __init__(self, result: JsonObject, action: str) -> None:
        super().__init__(result)
        self._action = action

    def get(self, key: str, default: Any = None) -> Any:
        if key == "responseBody" and self[key] is None:
            return Unplaceable(
                f"responseBody cannot be placed, as the response {NOT_TEXT}; "
                f"keep its bytes as a file, by a create_file action with source: {self._action}"
            )
        # If the body claims to be JSON or XML, the action that fetched it has warned already.
        if key == "responseData" and not claims_data(self) and why_no_items(self, current.render.limits):
            current.render.warn(f"responseData is null, as the response of {self._action!r} is not JSON or XML")
        return super().get(key, default)


class RunData(Exposed):
    __slots__ = ("_catalog", "_find")

    exposed = {"get": "get"}

    def __init__(self, find: Callable[[str], ActionState | None], catalog: Catalog) -> None:
        self._find = find
        self._catalog = catalog

    def get(self, name: str) -> Json:
        action = self._find(name)
        result = _revealed(self._catalog, action.result, action.sealed) if action else None
        if is_response(result) and result["responseData"] is None:
            return UnparsedResponse(result, name)
        return result


class SiteDataView(Exposed):
    __slots__ = ("_catalog",)

    exposed = {"get": "get"}

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def get(self, key: str) -> Json:
        if (found := self._catalog.site_value(key)) is None:
            note_missing_site_data(key)
            return None
        if found.secret:
            note_secret()
        return found.value


def _revealed(catalog: Catalog, shown: Json, sealed: str | None) -> Json:
    """The real value. If it is secret, the current render is marked as having read a secret."""
    value = catalog.reveal(shown, sealed)  # first, or the error about a missing key would be withheld as secret
    if sealed:
        note_secret()
    return value


def event_names(event: Event, catalog: Catalog) -> dict[str, object]:
    names: dict[str, object] = {"event": EventView(event, catalog), "siteData": SiteDataView(catalog)}
    if run := event.run:
        names |= {"run": {"id": run.id, "scheduled_at": format_time(run.scheduled_at)}, "batch": {"index": run.index}}
    return names


def event_renderer(limits: Limits, catalog: Catalog, event: Event) -> Renderer:
    """For what is rendered before there is a batch: conditions, and a dedupe key."""
    names = event_names(event, catalog) | {"runData": RunData(lambda _: None, catalog)}
    return Renderer(names, catalog.templates, limits)


def element_names(origin: ElementCreated, catalog: Catalog) -> dict[str, object]:
    item = catalog.reveal(origin.item, origin.sealed)
    seen = Secret(item) if origin.sealed else item
    return {"loopElement": seen, "loopRecord": seen if is_record(item) else None, "loopIndex": origin.index}
