"""Holds each service to the memory limit that the Helm chart gives its container."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from local_cluster.errors import ClusterError
from local_cluster.services import Service

CHART_VALUES = Path(__file__).parents[2] / "deploy/helm/values.yaml"
UNITS = {"Mi": 1 << 20, "Gi": 1 << 30}
LOOK_EVERY_S = 0.1


def chart_limits() -> dict[str, int]:
    """In bytes, for each kind of service."""
    services = YAML(typ="safe").load(CHART_VALUES)["services"]
    written = {kind: service["resources"]["limits"]["memory"] for kind, service in services.items()}
    return {kind: int(limit[:-2]) * UNITS[limit[-2:]] for kind, limit in written.items()}


class MemoryWatch:
    """A service's memory is its own peak, as Linux keeps it, or what it and its children hold at a look."""

    def __init__(self, services: Sequence[Service]) -> None:
        self.peaks = Counter[str]()
        self._services = services
        self._limits = chart_limits()
        for service in services:
            Path(f"/proc/{service.pid}/clear_refs").write_text("5")  # which starts the peak anew

    async def enforce(self) -> None:
        """Raises when a service has died, or has passed its limit and is killed for it."""
        while True:
            for service in self._services:
                service.check_alive()
                used = max(_status_bytes(service.pid, "VmHWM"), _family_bytes(service.pid))
                self.peaks[service.kind] = max(self.peaks[service.kind], used)
                if used > self._limits.get(service.kind, max(self._limits.values())):
                    service.kill()
                    raise ClusterError(f"{service.name} was killed at {used >> 20:,} MiB")
            await asyncio.sleep(LOOK_EVERY_S)


def _family_bytes(pid: int) -> int:
    children: list[str] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has ended
            children += listing.read_text().split()
    # Until a child runs a program of its own, what it shows is its parent's memory again.
    started = [child for child in map(int, children) if _command_of(child) != _command_of(pid)]
    return _status_bytes(pid, "VmRSS") + sum(map(_family_bytes, started))


def _command_of(pid: int) -> bytes:
    with suppress(OSError):  # the process has ended
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def _status_bytes(pid: int, name: str) -> int:
    with suppress(OSError, IndexError):  # the process has ended
        return int(Path(f"/proc/{pid}/status").read_text().partition(f"{name}:")[2].split()[0]) * 1024
    return 0
