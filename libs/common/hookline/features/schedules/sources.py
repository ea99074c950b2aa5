"""Where a run's items come from."""

from collections.abc import AsyncIterator

from hookline.core.catalog.catalog import Catalog
from hookline.core.streams.scope import event_renderer
from hookline.features.records.action_settings import query_without_limit
from hookline.features.records.store import Query, Records
from hookline.features.schedules.starting import schedule_of
from hookline.language.templates import Rendered, Renderer
from hookline.language.templates.warnings import OnWarning
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError
from hookline.model.events import Event
from hookline.model.fields import NumberTemplate, whole_number
from hookline.model.job import Job
from hookline.model.limits import Limits
from hookline.model.schedule import DataSource, ListSource, NoSource, QuerySource
from hookline.model.values import MASK, Json

_PATH = "trigger.source"


class SourceError(HooklineError):
    diagnosis = Diagnosis(ErrorCode.INVALID)


async def source_pages(
    records: Records, limits: Limits, catalog: Catalog, job: Job, cause: Event, on_warning: OnWarning
) -> AsyncIterator[Rendered[list[Json]]]:
    """A source that makes one batch has that batch's data as its only item."""
    render = event_renderer(limits, catalog, cause).reporting_to(on_warning)
    match source := schedule_of(job).source:
        case NoSource():
            yield Rendered([catalog.reveal(cause.data, cause.sealed)], cause.sealed is not None)
        case DataSource():
            data, secret = await render.value(f"{_PATH}.data", source.data)
            yield Rendered([data], secret)
        case ListSource():
            items, secret = await render.value(f"{_PATH}.items", source.items)
            yield Rendered(items if isinstance(items, list) else [] if items is None else [items], secret)
        case QuerySource():
            name = await render.line(f"{_PATH}.entity", source.entity)
            if (entity := catalog.entities.get(name.value)) is None:
                raise SourceError(f"{_PATH}.entity: there is no entity {MASK if name.secret else name.value!r:.200}")
            if "retrieve" not in entity.jobs_may:
                raise SourceError(f"jobs may not retrieve records of entity {entity.name!r}: see its jobs_may")
            async for page in records.scan(catalog.name, entity, await _query(source, job, render)):
                yield Rendered([record.as_json() for record in page], False)


async def _query(source: QuerySource, job: Job, render: Renderer) -> Query:
    limit = source.limit
    if isinstance(limit, NumberTemplate):
        try:
            limit = whole_number((await render.text(f"{_PATH}.limit", limit)).value, limit.allowed)
        except ValueError as error:
            raise SourceError(f"{_PATH}.limit {error}") from None
    return (await query_without_limit(source, job, render, f"{_PATH}."))._replace(limit=limit)
