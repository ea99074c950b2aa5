"""Creates Hookline's topics in Kafka."""

import asyncio

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from hookline.bus.kafka.clients import Clients
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic

CREATE_TIMEOUT_S = 30.0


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
