"""Sets up a throwaway Hookline and a stand-in, and runs the examples on them."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hookline.model.errors import HooklineError
from hookline.telemetry.logs import configure_logs
from hookline_cli.client import Client
from hookline_cli.demo.driver import Driver
from hookline_cli.demo.script import Example
from hookline_cli.demo.stand_in import standing_in
from hookline_cli.display.terminal import Styled, bold, dim, say, say_table
from hookline_cli.display.words import counted, status_mark
from hookline_cli.embedded import embedded


async def run_demo(examples: Sequence[Example]) -> bool:
    """Whether all went as meant."""
    _forget_settings()
    configure_logs()
    logging.getLogger("hookline").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="hookline-demo-") as folder:
        async with standing_in() as stand_in, embedded(Path(folder), port=0) as hookline:
            say(f"Hookline is at {hookline.url}, and a stand-in for the outside world at {stand_in.url}.")
            with Client(hookline.url, hookline.api_key, use_proxies=False) as client:
                driver = Driver(client, hookline.tenant, stand_in)
                outcomes = [await asyncio.to_thread(_run_example, driver, example) for example in examples]
    _summarise(examples, outcomes)
    return all(outcomes)


def _forget_settings() -> None:
    """They may name a real file store, mail server or collector. Settings are read in any letter case."""
    for name in list(os.environ):
        if name.upper().startswith(("HOOKLINE_", "OTEL_")):
            del os.environ[name]


def _run_example(driver: Driver, example: Example) -> bool:
    say()
    say(dim("━━ "), bold(example.script.title), dim(f" ━━ examples/{example.folder.name}"))
    try:
        faults = driver.faults_of(example)
    except HooklineError as error:
        faults = [str(error)]
    for fault in faults:
        say(Styled(f"Not as meant: {fault}", "bold red"))
    return not faults


def _summarise(examples: Sequence[Example], outcomes: Sequence[bool]) -> None:
    say()
    say_table(
        [
            [status_mark("success" if went_well else "error"), bold(example.folder.name), example.script.title]
            for example, went_well in zip(examples, outcomes, strict=True)
        ]
    )
    say()
    if all(outcomes):
        say(f"{counted(len(examples), 'example')} went as meant. For a Hookline that stays, run ", bold("hookline dev"))
    else:
        say(Styled(f"{outcomes.count(False)} of {counted(len(examples), 'example')} did not go as meant.", "red"))
