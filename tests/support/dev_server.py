import os

from local_cluster.ports import free_port
from local_cluster.process import Command
from local_cluster.services import HOOKLINE, Service


class DevServer(Service):
    """`hookline dev` as a child process, and a context manager. `settings` are `HOOKLINE_*` variables."""

    operator_key = "the-operator-key-of-the-tests"

    def __init__(self, data_dir, settings=None, program=HOOKLINE):
        environment = {**os.environ, "HOOKLINE_OPERATOR_KEY": self.operator_key, **(settings or {})}
        super().__init__("dev", "dev", data_dir, free_port(), environment, program=program)

    def prepare(self):
        arguments = [self.program, "dev", "--port", str(self.port), "--data-dir", self.data_dir / "state"]
        return Command(arguments, self.environment)
