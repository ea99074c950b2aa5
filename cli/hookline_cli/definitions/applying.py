"""Saves checked definitions, each after those that it needs."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from hookline.model.action import Notice
from hookline.model.errors import Fault, UnavailableError
from hookline.model.values import JsonObject
from hookline_cli.client import Client, ProblemError, segment
from hookline_cli.definitions.checking import Item, Loaded
from hookline_cli.definitions.findings import Finding, has_errors
from hookline_cli.definitions.kinds import KINDS, UNSET_VARIABLE, Kind

Change = Literal["created", "updated", "unchanged"]


class Saved(NamedTuple):
    kind: str
    name: str
    change: Change
    version: int | None


class Applied(NamedTuple):
    saved: list[Saved]
    findings: list[Finding]


class _Plan:
    """For the definitions of one kind, against what the server has."""

    def __init__(self, client: Client, kind: Kind, items: list[Item]) -> None:
        self.stored = {found[kind.name_field]: found for found in client.items(kind.route)}
        self.conflicts: list[Finding] = []
        self._items = {item.name: item for item in items}
        self._needs = {item.name: set(item.accepted.needs) - {item.name} for item in items}
        holders = {claim.key: name for name, found in self.stored.items() for claim in kind.claims(found)}
        for item in items:
            for claim in kind.claims(item.accepted.body):
                if (holder := holders.get(claim.key, item.name)) not in self._items:
                    message = f"{claim.description} already belongs to {kind.name} {holder!r} on the server"
                    self.conflicts.append(item.document.error(Fault(claim.path, message)))
                elif holder != item.name:  # it must let go first
                    self._needs[item.name].add(holder)

    def in_order(self) -> Iterator[Item]:
        pending = dict(self._items)
        while pending:
            ready = [name for name in pending if not any(needed in pending for needed in self._needs[name])]
            for name in ready or [next(iter(pending))]:  # some need each other
                yield pending.pop(name)

    def change(self, item: Item, answer: JsonObject) -> Change:
        if (before := self.stored.get(item.name)) is None:
            return "created"
        return "unchanged" if all(before.get(key) == answer.get(key) for key in ("version", "saved_at")) else "updated"


def apply_all(client: Client, loaded: Loaded) -> Applied:
    """Saves nothing if an error is known beforehand, and stops at one that only the server finds."""
    findings = [one._replace(severity="error") if one.code == UNSET_VARIABLE else one for one in loaded.findings]
    if has_errors(findings):
        return Applied([], findings)
    plans = [_Plan(client, kind, items) for kind in KINDS if (items := loaded.of_kind(kind))]
    if conflicts := [conflict for plan in plans for conflict in plan.conflicts]:
        return Applied([], findings + conflicts)
    saved: list[Saved] = []
    warned: list[Item] = []
    for plan in plans:
        for item in plan.in_order():
            try:
                answer = _put(client, item)
            except ProblemError as problem:
                refusal = Fault("", f"the server refused it, so the rest was not saved: {problem}")
                return Applied(saved, [*findings, item.document.error(refusal)])
            except UnavailableError as error:
                raise UnavailableError(
                    f"{error}; {len(saved)} of {len(loaded.items)} were saved: apply again"
                ) from None
            saved.append(Saved(item.kind.name, item.name, plan.change(item, answer), answer.get("version")))
            if answer.get("warnings"):
                warned.append(item)
    # Where definitions need each other, one came too early. Saving it again changes nothing, and gives what holds now.
    for item in warned:
        findings += (item.warning(Notice(**warning)) for warning in _put(client, item)["warnings"])
    return Applied(saved, findings)


def _put(client: Client, item: Item) -> JsonObject:
    path = "/".join([item.kind.route, *map(segment, item.name.split("/"))])
    media_type = "text/plain; charset=utf-8" if isinstance(item.accepted.body, str) else "application/json"
    return client.request("PUT", path, item.content, media_type)
