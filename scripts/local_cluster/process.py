"""A child process with a log file, which can be stopped, killed and started again."""

import fcntl
import os
import pwd
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

from local_cluster.errors import ClusterError

START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 20
POLL_INTERVAL_S = 0.05
LOG_TAIL_LINES = 30


class Command(NamedTuple):
    arguments: Sequence[str | Path]
    environment: Mapping[str, str] | None = None
    user: pwd.struct_passwd | None = None

    def spawn(self, output: IO[str] | int, pass_fds: Sequence[int] = ()) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self.arguments,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            pass_fds=pass_fds,
            # Ctrl-C must reach only the parent, which stops its children in order.
            process_group=0 if _is_in_foreground() else None,
            cwd="/" if self.user else None,
            user=self.user.pw_uid if self.user else None,
            group=self.user.pw_gid if self.user else None,
            extra_groups=[] if self.user else None,
        )

    def run(self, purpose: str) -> str:
        """Run to the end, and return what was printed."""
        with self.spawn(subprocess.PIPE) as child:
            try:
                output, _ = child.communicate()
            finally:
                child.kill()
        if child.returncode != 0:
            raise ClusterError(f"Could not {purpose}:\n{_tail(output)}")
        return output


class Process(ABC):
    """Keeps `logs/NAME.log` and `run/NAME.pid` in the data folder. As a context manager, starts and stops."""

    stop_signal = signal.SIGTERM

    def __init__(self, name: str, data_dir: Path, port: int) -> None:
        self.name = name
        self.port = port
        self.data_dir = data_dir.resolve()
        self.log_file = self.data_dir / "logs" / f"{name}.log"
        self._pid_file = self.data_dir / "run" / f"{name}.pid"
        self._child: subprocess.Popen[str] | None = None

    @abstractmethod
    def prepare(self) -> Command:
        """Set up the files that it needs, and say how it is run. No earlier run is alive by now."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    @property
    def pid(self) -> int:
        if self._child is None:
            raise ClusterError(f"{self.name} is not running")
        return self._child.pid

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        """Start without waiting, so that several processes can come up side by side."""
        self.end_leftover()
        self.log_file.parent.mkdir(exist_ok=True)
        command = self.prepare()
        with self._pid_file.open("w") as pid_file, self.log_file.open("a") as log:
            # The child inherits the lock, so the file is locked for just as long as it or a fork of it lives.
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._child = command.spawn(log, pass_fds=[pid_file.fileno()])
            pid_file.write(str(self._child.pid))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self.is_ready():
            self.check_alive()
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready within {START_TIMEOUT_S} s")
            time.sleep(POLL_INTERVAL_S)

    def check_alive(self) -> None:
        """Raise if it has ended by any other way than `stop` or `kill`."""
        if self._child and (code := self._child.poll()) is not None:
            raise self._failure(f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}")

    def stop(self) -> None:
        if self._child:
            self._child.send_signal(self.stop_signal)
            self._child.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(STOP_TIMEOUT_S)
            self.kill()

    def kill(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            self._child = None

    def end_leftover(self) -> None:
        """Kill the run that a killed parent left behind in this folder, and wait until its forks have gone too."""
        self._pid_file.parent.mkdir(parents=True, exist_ok=True)
        self._pid_file.touch()
        with self._pid_file.open() as pid_file:
            if try_lock(pid_file):
                return
            if pid := pid_file.read():
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            deadline = time.monotonic() + STOP_TIMEOUT_S
            while not try_lock(pid_file):
                if time.monotonic() > deadline:
                    raise ClusterError(f"An earlier {self.name} still runs: it holds {self._pid_file} open")
                time.sleep(POLL_INTERVAL_S)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _failure(self, what: str) -> ClusterError:
        log = self.log_file.read_text(errors="replace")
        return ClusterError(f"{self.name} {what}. The end of {self.log_file}:\n{_tail(log)}")


def stop_all(processes: Sequence[Process]) -> None:
    """Stop them side by side."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(Process.stop, processes))


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _tail(output: str) -> str:
    return "\n".join(output.splitlines()[-LOG_TAIL_LINES:])


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
