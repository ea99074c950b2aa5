"""Sets up a throwaway Hookline and a stand-in, and runs the examples on them."""

import asyncio
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hookline.adapters.telemetry.logs import configure_logs
from hookline.model.errors import HooklineError
from hookline_cli.client import Client
from hookline_cli.demo.driver import Driver
from hookline_cli.demo.mailbox import Mailbox
from hookline_cli.demo.narrator import Narrator
from hookline_cli.demo.script import Example
from hookline_cli.demo.stand_in import standing_in
from hookline_cli.display.formatting import counted, status_mark
from hookline_cli.display.terminal import Styled, bold, say
from hookline_cli.embedded import embedded


async def run_demo(examples: Sequence[Example], told_in_full: int) -> bool:
    """Whether all went as meant. After the first `told_in_full`, an example gets one line."""
    _forget_settings()
    configure_logs()
    logging.getLogger("hookline").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="hookline-demo-") as folder:
        async with standing_in() as stand_in, embedded(Path(folder), port=0) as hookline:
            say(f"Hookline is at {hookline.url}, and a stand-in for the outside world at {stand_in.url}.")
            with Client(hookline.url, hookline.api_key, use_proxies=False) as client:
                driver = Driver(client, hookline.tenant, stand_in, Mailbox(Path(folder) / "mail"))
                return await asyncio.to_thread(_run_all, driver, client, examples, told_in_full)


def _forget_settings() -> None:
    """Drops the user's settings, in any letter case: they may name a real file store, mail server or collector."""
    for name in list(os.environ):
        if name.upper().startswith(("HOOKLINE_", "OTEL_")):
            del os.environ[name]


def _run_all(driver: Driver, client: Client, examples: Sequence[Example], told_in_full: int) -> bool:
    width = max(len(example.folder.name) for example in examples)
    statuses: Counter[str] = Counter()
    for place, example in enumerate(examples):
        status, remarks = _run_example(driver, example, Narrator(client, is_quiet=place >= told_in_full))
        statuses[status] += 1
        if place < told_in_full:
            say()
        say(status_mark(status), "  ", bold(f"{example.folder.name:{width}}"), "  ", example.script.title)
        for remark in remarks:
            say("   ", Styled(remark, "bold red" if status == "error" else "yellow"))
    say()
    if statuses["error"]:
        say(Styled(f"{statuses['error']} of {counted(len(examples), 'example')} did not go as meant.", "red"))
        return False
    left_out = f", and {counted(statuses['skipped'], 'was', 'were')} left out" if statuses["skipped"] else ""
    say(f"{counted(statuses['success'], 'example')} went as meant{left_out}.")
    if told_in_full < len(examples):
        say("To see one in full, run ", bold("hookline demo NAME"))
    say("For a Hookline that stays, run ", bold("hookline dev"))
    return True


def _run_example(driver: Driver, example: Example, narrator: Narrator) -> tuple[str, list[str]]:
    """A status, and what there is to say about it."""
    if (extra := example.script.extra) and not extra.is_installed:
        return "skipped", [f"Left out: it needs {extra.module}, which the extra hookline[{extra.name}] installs"]
    try:
        faults = driver.faults_of(example, narrator)
    except HooklineError as error:
        faults = [str(error)]
    return "error" if faults else "success", [f"Not as meant: {fault}" for fault in faults]
