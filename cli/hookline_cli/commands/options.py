"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Wait = Annotated[bool, typer.Option("--wait", "-w", help="Wait for the end and show it. Exits 1 if a batch failed.")]
Timeout = Annotated[int, typer.Option(min=0, max=10**9, metavar="SECONDS", help="How long --wait waits; then exit 4.")]

DEFAULT_TIMEOUT_S = 60
