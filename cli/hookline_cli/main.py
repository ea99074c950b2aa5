"""The entry point."""

import sys

import typer

from hookline.model.errors import HooklineError
from hookline_cli.commands import servers

app = typer.Typer(help="Multi-tenant job orchestration.", no_args_is_help=True, pretty_exceptions_enable=False)

for command in (servers.dev, servers.serve, servers.migrate):
    app.command(rich_help_panel="Run Hookline")(command)


def main() -> None:
    try:
        app()
    except HooklineError as error:
        sys.exit(f"hookline: {error}")
