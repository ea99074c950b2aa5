"""`demo`."""

from typing import Annotated

import typer

from hookline_cli.exits import Exit


def demo(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[EXAMPLE]...", help="By default all, and the first in full.")
    ] = None,
) -> None:
    """Run the example jobs on a throwaway Hookline, and check that all goes as meant."""
    import uvloop

    from hookline_cli.demo.script import find_examples
    from hookline_cli.demo.stage import run_demo

    examples = find_examples(names or ())
    if not uvloop.run(run_demo(examples, told_in_full=len(examples) if names else 1)):
        raise typer.Exit(Exit.FAILED)
