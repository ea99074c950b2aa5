"""Ports on loopback."""

import random
import socket

HOST = "127.0.0.1"

# Below the range of outgoing connections, one of which could take a server's port while it restarts.
_candidates = iter(random.SystemRandom().sample(range(20_000, 32_000), 12_000))
_claims: list[socket.socket] = []


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """A free port. It is reserved while this process lives, so that no other gets it before the server listens."""
    return next(port for port in _candidates if _claim(port) and is_free(port))


def _claim(port: int) -> bool:
    """Reserves a TCP port among callers of `free_port`, by binding the UDP port of the same number."""
    lock = socket.socket(type=socket.SOCK_DGRAM)
    try:
        lock.bind((HOST, port))
    except OSError:
        lock.close()
        return False
    _claims.append(lock)
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
