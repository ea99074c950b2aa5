"""Gives a tenant an example's definitions, files and records."""

from hookline.model.values import dump_json
from hookline_cli.client import Client
from hookline_cli.definitions.applying import apply_all
from hookline_cli.definitions.checking import load
from hookline_cli.demo.script import Example


def install(client: Client, example: Example, outside_url: str) -> list[str]:
    """Returns a line for each error. Safe to repeat: an entity that has records gets no more."""
    folder, script = example
    applied = apply_all(client, load([folder], script.environment | {"OUTSIDE_URL": outside_url}))
    if applied.findings:
        return [f"{finding.where}: {finding.message}" for finding in applied.findings]
    # An agent's `base_url` is no template, so it cannot come from site data.
    for path in (f"/agents/{each.name}" for each in applied.saved if each.kind == "agent"):
        client.request("PUT", path, dump_json(client.get(path) | {"base_url": f"{outside_url}/v1"}).encode())
    for name, file in script.files.items():
        client.request("PUT", f"/files{name}", (folder / file).read_bytes(), "application/octet-stream")
    return [
        f"{entity}, row {failure['row']}: {failure['message']}"
        for entity, rows in script.records.items()
        if not client.get(f"/records/{entity}", {"limit": 1})["items"]
        for failure in client.post(f"/records/{entity}/import", rows)["failed"]
    ]
