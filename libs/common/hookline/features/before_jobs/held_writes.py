"""Whether a write that the before jobs were asked about can still be made."""

from hookline.core.catalog.catalog import Catalog
from hookline.features.records.changes import RecordWrite
from hookline.features.records.schemas import check_data
from hookline.features.records.staging import check_is_free
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.process import Process
from hookline.model.values import same_json
from hookline.runtime import Runtime


class StaleError(HooklineError):
    """Another write to the record came first."""


async def checked_write(runtime: Runtime, catalog: Catalog, process: Process) -> RecordWrite:
    """Checked as a new one would be, against the record and the entity as they are now."""
    assert process.record
    before, after = process.before, process.after
    write = RecordWrite(catalog.entity(process.record.entity), before, after)
    if before:
        stored = await runtime.records.get(catalog.name, before.entity, before.id)
        if stored is None or (stored.serial, stored.version) != (before.serial, before.version):
            raise StaleError(f"{before.entity} {before.id!r} has changed since the write was asked for")
    if after and not (before and same_json(before.data, after.data)):
        try:
            check_data(write.entity, after.data)
        except HooklineError as error:
            raise HooklineError(
                f"the schema of {after.entity} has changed, and the data does not fit: {error}"
            ) from None
    await check_is_free(runtime, catalog.name, write)
    return write


async def why_not_made(runtime: Runtime, tenant: str, process_id: str) -> str | None:
    """None if it can be made, or if the process holds no write."""
    process = await runtime.processes.get(tenant, process_id)
    if process is None or not (process.record and process.has_waited):
        return None
    try:
        await checked_write(runtime, await runtime.catalogs.get(tenant), process)
    except UnavailableError:
        raise
    except HooklineError as error:
        return str(error)
    return None
