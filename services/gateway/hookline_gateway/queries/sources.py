"""Saves, reads and deletes a tenant's upstream topics."""

from sqlalchemy import delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from hookline.adapters.database.database import Database
from hookline.features.senders.sources import Source, is_topic_name
from hookline.features.senders.tables import sources
from hookline.model.errors import NotFoundError


async def save_source(database: Database, source: Source) -> bool:
    """Saves the source, and returns whether it is new."""
    try:
        await database.run(insert(sources).values(source._asdict()), source.tenant)
    except IntegrityError:
        change = update(sources).where(sources.c.topic == source.topic)
        await database.run(change.values(format=source.format, decode=source.decode), source.tenant)
        return False
    return True


async def get_source(database: Database, tenant: str, topic: str) -> Source:
    query = select(sources).where(sources.c.topic == topic)
    if not is_topic_name(topic) or not (rows := await database.run(query, tenant)):
        raise NotFoundError(f"the tenant {tenant!r} has no source {topic!r:.300}")
    return Source(*rows[0])


async def sources_after(database: Database, tenant: str, topic: str, limit: int) -> list[Source]:
    query = select(sources).where(sources.c.topic > topic).order_by(sources.c.topic)
    return [Source(*row) for row in await database.run(query.limit(limit), tenant)]


async def delete_source(database: Database, source: Source) -> None:
    await database.run(delete(sources).where(sources.c.topic == source.topic), source.tenant)
