"""`dead-letters list`, `show`, `redrive` and `discard`."""

import base64
from itertools import islice
from typing import Annotated

import typer

from hookline_cli.commands.options import AsJson, DryRun, Everything, MostListed, Yes, check_selection, not_empty

app = typer.Typer(no_args_is_help=True, help="Messages that were set aside. HOOKLINE_API_KEY is the operator's.")

LetterId = Annotated[str | None, typer.Argument(metavar="[ID]", help="The letter's id.")]
Topic = Annotated[
    str | None, typer.Option(callback=not_empty, help="Of this topic: events, batches, elements, mail, or a source's.")
]


@app.command("list")
def list_letters(topic: Topic = None, limit: MostListed = 20, as_json: AsJson = False) -> None:
    """List dead letters, newest first."""
    from hookline_cli.client import Client
    from hookline_cli.display.formatting import local_time, shortened
    from hookline_cli.display.terminal import complain, dim, say, say_json, say_table

    with Client.from_environment() as client:
        found = list(islice(client.items("/dead-letters", {"topic": topic}, page_size=limit + 1), limit + 1))
    if as_json:
        say_json(found[:limit])
    elif found:
        rows = [
            [each["id"], local_time(each["at"]), each["topic"], each["tenant"] or "", shortened(each["reason"], 100)]
            for each in found[:limit]
        ]
        say_table([[dim(word) for word in ("ID", "SET ASIDE", "TOPIC", "TENANT", "REASON")], *rows])
    else:
        say("No dead letter is of this topic." if topic else "There are no dead letters.")
    if len(found) > limit:
        complain(f"These are the newest {limit:,}; raise --limit for more.")


@app.command()
def show(letter: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show one dead letter, with its message."""
    from hookline_cli.client import Client, segment
    from hookline_cli.display.terminal import dim, say_json, say_table

    def text(encoded: str | None) -> str | None:
        return encoded and base64.b64decode(encoded).decode(errors="backslashreplace")

    with Client.from_environment() as client:
        found = client.get(f"/dead-letters/{segment(letter)}")
    if as_json:
        say_json(found)
        return
    rows = [(name, value) for name, value in found.items() if not name.endswith("_base64")]
    rows += [("header", f"{name}: {text(value) or ''}") for name, value in found["headers_base64"] or ()]
    rows += [(name, text(found[f"{name}_base64"])) for name in ("key", "value")]
    say_table([[dim(name), str(value)] for name, value in rows if value is not None])


@app.command()
def redrive(
    letter: LetterId = None,
    topic: Topic = None,
    everything: Everything = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Send dead letters again: one, those of a topic, or all."""
    from hookline_cli.bulk import REDRIVE, run_in_bulk
    from hookline_cli.client import Client, segment
    from hookline_cli.display.terminal import say, say_json

    check_selection(letter, {"topic": topic}, everything=everything, dry_run=dry_run)
    if letter is None:
        run_in_bulk(REDRIVE, {"topic": topic}, yes=yes, dry_run=dry_run, as_json=as_json)
        return
    with Client.from_environment() as client:
        answer = client.post(f"/dead-letters/{segment(letter)}/redrive")
    say_json(answer) if as_json else say(f"Re-drove dead letter {letter}.")


@app.command()
def discard(
    letter: LetterId = None,
    topic: Topic = None,
    everything: Everything = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Drop dead letters for good: one, those of a topic, or all."""
    from hookline_cli.bulk import DISCARD, run_in_bulk
    from hookline_cli.client import Client, segment
    from hookline_cli.display.terminal import say, say_json

    check_selection(letter, {"topic": topic}, everything=everything, dry_run=dry_run)
    if letter is None:
        run_in_bulk(DISCARD, {"topic": topic}, yes=yes, dry_run=dry_run, as_json=as_json)
        return
    with Client.from_environment() as client:
        client.delete(f"/dead-letters/{segment(letter)}")
    say_json({"id": letter}) if as_json else say(f"Discarded dead letter {letter}.")
