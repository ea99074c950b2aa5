from hookline.adapters.bus.interface import Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.worker.dead_letters import DeadLetter
from hookline.core.worker.tables import dead_letters
from hookline.model.codec import encode
from tests.support.dev_server import DevServer

CLOCK = Clock()


def database_of(server):
    if isinstance(server, DevServer):
        return Database(f"sqlite:///{server.data_dir}/state/hookline.db")
    return Database(server.environment["HOOKLINE_DATABASE_URL"])


async def plant(database, origin, value, body=None):
    """As a worker would have set it aside."""
    letter = DeadLetter.of(origin, Delivery(0, 7, value), "a fault since mended")
    row = {"id": CLOCK.new_id(), "at": CLOCK.now_ms(), "topic": letter.topic, "body": body or encode(letter)}
    await database.run(dead_letters.insert().values(tenant=letter.tenant, **row), ALL_TENANTS)
    return row["id"]
