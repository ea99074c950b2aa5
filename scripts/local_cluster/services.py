"""Hookline's services, run against given servers."""

import os
import secrets
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from local_cluster.ports import HOST, free_port
from local_cluster.process import Command, Process, stop_all

GATEWAY = "gateway"
SERVICES = ("dispatcher", "executor", "loop-worker", "mailer", GATEWAY)
HOOKLINE = Path(sys.executable).with_name("hookline")
KEYS = ("HOOKLINE_OPERATOR_KEY", "HOOKLINE_SECRET_KEY")


class Service(Process):
    def __init__(
        self,
        kind: str,
        name: str,
        data_dir: Path,
        port: int,
        environment: Mapping[str, str],
        metrics_port: int | None = None,
        program: Path = HOOKLINE,
    ) -> None:
        super().__init__(name, data_dir, port)
        self.kind = kind
        self.url = f"http://{HOST}:{port}"
        self.environment = environment
        self.metrics_port = metrics_port
        self.program = program

    def prepare(self) -> Command:
        metrics = ["--metrics-port", str(self.metrics_port)] if self.metrics_port else []
        return Command([self.program, "serve", self.kind, "--port", str(self.port), *metrics], self.environment)

    def is_ready(self) -> bool:
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


class Services:
    """A process for each of `kinds`. Those of one kind are named `executor`, `executor-2` and so on.

    `settings` are `HOOKLINE_*` variables, laid over this process's own. `program` may be another release's
    `hookline`. `memory_limits` are in bytes, by kind. A context manager, which starts and stops.
    """

    def __init__(
        self,
        data_dir: Path,
        *,
        database_url: str,
        kafka_servers: str,
        kinds: Sequence[str] = SERVICES,
        gateway_port: int | None = None,
        settings: Mapping[str, str] | None = None,
        memory_limits: Mapping[str, int] | None = None,
        with_metrics: bool = False,
        program: Path = HOOKLINE,
    ) -> None:
        self.program = program
        self.environment = {
            "HOOKLINE_FILES_URL": (data_dir.resolve() / "files").as_uri(),
            "HOOKLINE_SMTP_URL": (data_dir.resolve() / "mail").as_uri(),
            **os.environ,
            **(settings or {}),
            "HOOKLINE_DATABASE_URL": database_url,
            "HOOKLINE_KAFKA_SERVERS": kafka_servers,
        }
        (data_dir / "files").mkdir(parents=True, exist_ok=True)
        for variable in KEYS:
            if not self.environment.get(variable):
                self.environment[variable] = _stored_key(key_file(data_dir, variable))
        self.processes: list[Service] = []
        counts = Counter[str]()
        for kind in kinds:
            counts[kind] += 1
            name = kind if counts[kind] == 1 else f"{kind}-{counts[kind]}"
            port = gateway_port if gateway_port and name == GATEWAY else free_port()
            metrics_port = free_port() if with_metrics else None
            environment = self.environment
            if memory_limits:
                environment = environment | {"HOOKLINE_MEMORY_LIMIT_BYTES": str(memory_limits[kind])}
            self.processes.append(Service(kind, name, data_dir, port, environment, metrics_port, program))

    def __getitem__(self, name: str) -> Service:
        return {service.name: service for service in self.processes}[name]

    @property
    def url(self) -> str:
        return self[GATEWAY].url

    @property
    def operator_key(self) -> str:
        return self.environment["HOOKLINE_OPERATOR_KEY"]

    def start(self) -> None:
        """Migrate, then start the gateway last, so that its /readyz means that everything is up."""
        Command([self.program, "migrate"], self.environment).run("migrate")
        for stage in self._stages():
            for service in stage:
                service.launch()
            for service in stage:
                service.wait_until_ready()

    def stop(self) -> None:
        for stage in reversed(self._stages()):
            stop_all(stage)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _stages(self) -> list[list[Service]]:
        workers = [service for service in self.processes if service.kind != GATEWAY]
        return [workers, [service for service in self.processes if service.kind == GATEWAY]]


def key_file(data_dir: Path, variable: str) -> Path:
    return data_dir / "keys" / variable


def _stored_key(file: Path) -> str:
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        draft = file.with_suffix(".draft")
        draft.write_text(secrets.token_urlsafe(32))
        draft.rename(file)
    return file.read_text().strip()
