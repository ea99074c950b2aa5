"""One service of a cluster, on Kafka and PostgreSQL."""

from hookline.adapters.bus.kafka import KafkaBus
from hookline.adapters.clock import Clock
from hookline.adapters.database.schema import migrate
from hookline.adapters.settings import DatabaseSettings, KafkaSettings, Settings
from hookline.core.monitoring.telemetry import reporting
from hookline.features.installed.action_types import installed_action_types
from hookline.runtime import Runtime
from hookline_cli.environment import read_settings
from hookline_cli.hosting import hosting, listen, until_stopped
from hookline_cli.roles import Role


async def serve(role: Role, host: str, port: int, metrics_port: int | None) -> None:
    settings, clock = read_settings(Settings), Clock()
    async with (
        reporting(role.value, clock, on_kafka=True) as telemetry,
        KafkaBus(read_settings(KafkaSettings)) as bus,
        Runtime(settings, bus, installed_action_types(), clock, telemetry=telemetry).running() as runtime,
        hosting(runtime, [role], listen(host, port), metrics_port),
    ):
        await until_stopped()


async def prepare_servers() -> None:
    database, kafka = read_settings(DatabaseSettings), read_settings(KafkaSettings)
    await migrate(database.database_url.get_secret_value())
    async with KafkaBus(kafka) as bus:
        await bus.create_topics()
