"""Creates Hookline's topics in Kafka, and waits for those of others."""

import asyncio

import structlog
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from hookline.adapters.bus.kafka.clients import Clients
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic

CREATE_TIMEOUT_S = 30.0
LONGEST_LOOK_PAUSE_S = 10.0

log = structlog.get_logger()


async def wait_for_topic(clients: Clients, name: str) -> None:
    """Looks in the list of all topics, since a broker may create one that it is asked for by name."""
    admin, pause_s = clients.admin(), 0.5
    try:
        await admin.start()
        if name not in await admin.list_topics():
            log.warning("kafka.waiting_for_topic", topic=name, reason="it does not exist, or may not be described")
            while name not in await admin.list_topics():
                await asyncio.sleep(pause_s)
                pause_s = min(1.5 * pause_s, LONGEST_LOOK_PAUSE_S)
    finally:
        clients.close_in_background(admin.close())


async def create_topics(clients: Clients) -> None:
    admin = clients.admin()
    try:
        async with asyncio.timeout(CREATE_TIMEOUT_S):
            await admin.start()
            await _create_missing(admin, clients)
    except (KafkaError, OSError) as error:
        servers = clients.settings.servers
        raise UnavailableError(f"Could not create topics in Kafka at {servers}: {str(error) or 'timeout'}") from error
    finally:
        await admin.close()


async def _create_missing(admin: AIOKafkaAdminClient, clients: Clients) -> None:
    # Asked first, so that an account that may not create topics can migrate once an operator has made them.
    missing = {clients.name_of(topic) for topic in Topic} - set(await admin.list_topics())
    if not missing:
        return
    topics = [NewTopic(name, clients.settings.partitions, replication_factor=1) for name in sorted(missing)]
    for topic in topics:
        topic.replication_factor = clients.settings.replication  # the constructor refuses -1, the broker's default
    response = await admin.create_topics(topics)
    for name, code, reason in response.topic_errors:
        if for_code(code) not in (NoError, TopicAlreadyExistsError):
            raise UnavailableError(f"Kafka refused to create the topic {name}: {reason or for_code(code).message}")
