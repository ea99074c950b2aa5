"""One Kafka node, broker and controller in one."""

import base64
import json
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from local_cluster import programs
from local_cluster.ports import HOST, free_port, is_listening
from local_cluster.process import Command, Process

# For a machine of few cores that the services need too: no optimising compiler, no collector threads.
JVM_FLAGS = [
    "-Xms256m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
]

PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENTS",
    "listener.security.protocol.map": "CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "num.network.threads": "1",
    "num.io.threads": "2",
    "background.threads": "2",
    "group.coordinator.threads": "1",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    "metadata.max.idle.interval.ms": "0",  # or an idle controller syncs a record to disk twice a second
    "broker.session.timeout.ms": "3000",  # a restarted broker has to wait for its old session to lapse
    "broker.heartbeat.interval.ms": "1000",
    "controlled.shutdown.enable": "false",  # there is no other node to hand partitions to
}


class Kafka(Process):
    def __init__(
        self,
        data_dir: Path,
        properties: Mapping[str, str] | None = None,
        more_listeners: Sequence[str] = (),
        scram_passwords: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__("kafka", data_dir, free_port())
        self.servers = f"{HOST}:{self.port}"
        self._folder = self.data_dir / "kafka"
        self._accounts = [
            f"--add-scram={mechanism}=[name={user},password={password}]"
            for user, password in (scram_passwords or {}).items()
            for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512")
        ]
        controller = f"{HOST}:{free_port()}"
        listeners = ",".join([f"CLIENTS://{self.servers}", *more_listeners])
        self._properties = {
            **PROPERTIES,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            **(properties or {}),
        }

    def prepare(self) -> Command:
        java: list[str | Path] = [programs.java(), *JVM_FLAGS, "-cp", programs.kafka_jars() / "*"]
        storage = self._folder / "data"
        if not storage.exists():
            # Formatted aside and then renamed, so that a kill cannot leave half of it.
            draft = self._folder / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            options = [f"--cluster-id={cluster_id}", f"--config={self._configure(draft)}", *self._accounts]
            Command([*java, "kafka.tools.StorageTool", "format", *options]).run("format Kafka's storage")
            draft.rename(storage)
        return Command([*java, "kafka.Kafka", self._configure(storage)])

    def is_ready(self) -> bool:
        return is_listening(self.port)

    def _configure(self, storage: Path) -> Path:
        return write_properties(self._folder / "server.properties", self._properties | {"log.dirs": str(storage)})


def write_properties(file: Path, properties: Mapping[str, str]) -> Path:
    """Java reads a properties file as Latin-1 with the escapes of JSON."""
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(f"{name}={json.dumps(value)[1:-1]}\n" for name, value in properties.items()))
    return file
