"""Ports on loopback."""

import random
import socket

HOST = "127.0.0.1"

# Below the range of outgoing connections, one of which could take a server's port while it restarts.
_candidates = iter(random.SystemRandom().sample(range(20_000, 32_000), 12_000))


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """A free port that this process has not been given before."""
    return next(port for port in _candidates if is_free(port))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
