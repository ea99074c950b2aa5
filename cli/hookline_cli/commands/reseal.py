"""`reseal`."""

import typer

from hookline_cli.commands.options import AsJson
from hookline_cli.exits import Exit


def reseal(as_json: AsJson = False) -> None:
    """Encrypt every tenant's secret site data with the current secret key. HOOKLINE_API_KEY is the operator's."""
    from hookline_cli.client import Client, ProblemError, segment
    from hookline_cli.display.formatting import counted
    from hookline_cli.display.terminal import complain, say, say_json

    resealed, unreadable = 0, []
    with Client.from_environment() as client:
        for name in (tenant["name"] for tenant in client.items("/tenants")):
            try:
                done = client.post(f"/tenants/{segment(name)}/reseal")
            except ProblemError as error:
                if error.status == 404:  # deleted meanwhile
                    continue
                raise
            resealed += done["resealed"]
            unreadable += [{"tenant": name, **secret} for secret in done["unreadable"]]
    if as_json:
        say_json({"resealed": resealed, "unreadable": unreadable})
    else:
        say(f"Resealed {counted(resealed, 'secret')}.")
        for secret in unreadable:
            complain(f"{secret['tenant']}: {secret['key']}: {secret['message']}")
    if unreadable:
        raise typer.Exit(Exit.FAILED)
