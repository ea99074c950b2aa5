"""Which upstream Kafka topics are read, for which tenant, in which format."""

import re
from typing import Literal, NamedTuple

from sqlalchemy import delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.features.senders.tables import sources
from hookline.model.errors import NotFoundError

SourceFormat = Literal["cloudevents", "debezium"]

_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")  # Kafka's own rule


class Source(NamedTuple):
    tenant: str
    topic: str
    format: SourceFormat
    created_at: int
    decode: bool = False


def is_topic_name(text: str) -> bool:
    return _TOPIC_NAME.fullmatch(text) is not None


async def save_source(database: Database, source: Source) -> bool:
    """Whether it is new."""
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


async def all_sources(database: Database) -> set[Source]:
    return {Source(*row) for row in await database.run(select(sources), ALL_TENANTS)}


async def delete_source(database: Database, source: Source) -> None:
    await database.run(delete(sources).where(sources.c.topic == source.topic), source.tenant)
