"""The tutorial's commands are read from the page and run, and must print what the page shows."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Timer

from local_cluster.ports import free_port
from tests.support.checkout import CHECKOUT

PAGE = CHECKOUT / "docs/tutorial.md"
PATIENCE_S = 90

ID_OR_KEY = r"\b[0-9a-f]{28,32}\b|hk_[\w-]+"
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|[\d.]+ m?s\b"


class Terminal(ExitStack):
    """A reader's terminal. Where the page shows an id or a key, the reader types the one that was really printed."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.printed_for = {}
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("HOOKLINE_")}
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.environment["PYTHONUNBUFFERED"] = "1"

    def follow(self, command, shown):
        command = re.sub(ID_OR_KEY, lambda match: self.printed_for[match[0]], command)
        if exported := re.fullmatch(r"export (\w+)=(.*)", command):
            self.environment[exported[1]] = exported[2]
            return
        process = self.start(command.removesuffix("&"))
        if command.endswith("&"):
            printed = ""
            for line in process.stdout:
                if self.fits(printed := printed + line, shown):
                    return
        else:
            printed = process.stdout.read()
            assert process.wait() == (1 if "✗" in shown else 0), f"$ {command}\n{printed}"
        assert self.fits(printed, shown), f"$ {command}\n{printed}"

    def start(self, command):
        process = subprocess.Popen(
            ["bash", "-c", f"exec {command}"],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enter_context(process)
        deadline = Timer(PATIENCE_S, process.kill)
        deadline.start()
        self.callback(deadline.cancel)
        self.callback(process.terminate)
        return process

    def fits(self, printed, shown):
        """Times and the widths of columns do not count, and `…` on the page stands for any text."""
        printed, shown = (" ".join(re.sub(TIME, "TIME", text).split()) for text in (printed, shown))
        pattern = ".*".join(
            f"({ID_OR_KEY})".join(map(re.escape, re.split(ID_OR_KEY, part.strip()))) for part in shown.split("…")
        )
        match = re.fullmatch(pattern, printed)
        return match is not None and all(
            self.printed_for.setdefault(on_page, real) == real
            for on_page, real in zip(re.findall(ID_OR_KEY, shown), match.groups(), strict=True)
        )


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    ports = {"8080": str(free_port()), "9000": str(free_port())}
    page = re.sub(r"\b(8080|9000)\b", lambda match: ports[match[0]], PAGE.read_text())
    with Terminal(tmp_path) as terminal:
        for language, block in re.findall(r"(?ms)^```(yaml|console)\n(.*?)^```", page):
            if language == "yaml":
                (tmp_path / re.match(r"# (\S+)", block)[1]).write_text(block)
                continue
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                terminal.follow(*step.split("\n", 1))
    assert terminal.printed_for.keys() == set(re.findall(ID_OR_KEY, page))
