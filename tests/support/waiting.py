import time

TIMEOUT_S = 30


def eventually(probe, timeout_s=TIMEOUT_S):
    """Calls `probe` until it gives something true, and returns that."""
    deadline, pause_s = time.monotonic() + timeout_s, 0.005
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still {found!r} after {timeout_s} s"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.2)
    return found
