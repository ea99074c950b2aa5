"""What `apply` did, or would do."""

from collections import Counter
from collections.abc import Sequence

from hookline.model.values import JsonObject
from hookline_cli.definitions.applying import Applied, Saved
from hookline_cli.definitions.pruning import Leftover
from hookline_cli.display.findings import show_findings, tally
from hookline_cli.display.formatting import counted
from hookline_cli.display.terminal import Styled, aligned, bold, complain, confirm, dim, say

_COLOURS = {"created": "green", "updated": "cyan", "unchanged": "dim", "removed": "red", "kept": "yellow"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan", " ": "dim"}


def confirm_removal(leftovers: Sequence[Leftover]) -> None:
    if removed := [each for each in leftovers if not each.kept_because]:
        for each in removed:
            complain(f"{each.kind.name} {each.name}")
        confirm(f"Remove {counted(len(removed), 'definition')} that the files do not hold?")


def applied_json(applied: Applied, *, dry_run: bool) -> JsonObject:
    left = applied.leftovers
    return {
        "dry_run": dry_run,
        "saved": [_saved_json(each) for each in applied.saved],
        "removed": [{"kind": kind.name, "name": name} for kind, name, reason in left if not reason],
        "kept": [{"kind": kind.name, "name": name, "reason": reason} for kind, name, reason in left if reason],
        "findings": [finding._asdict() for finding in applied.findings],
    }


def _saved_json(saved: Saved) -> JsonObject:
    return {name: value for name, value in saved._asdict().items() if value or name != "index_states"}


def _note(version: int | None, index_states: Sequence[JsonObject]) -> str:
    notes = [f"v{version}"] if version else []
    for state in index_states:
        progress = f" ({counted(state['indexed'], 'record')} done)" if state["indexed"] else ""
        notes.append(f"index [{', '.join(state['fields'])}] {state['status']}{progress}")
    return ", ".join(notes)


def show_applied(applied: Applied, *, dry_run: bool) -> None:
    lines: list[tuple[str, str, str, str, Sequence[str]]] = [
        (change, kind, name, _note(version, index_states), diff)
        for kind, name, change, version, diff, index_states in applied.saved
    ]
    lines += [("kept" if why else "removed", kind.name, name, why or "", ()) for kind, name, why in applied.leftovers]
    rows = aligned(
        [[Styled(change, _COLOURS[change]), kind, bold(name), dim(note)] for change, kind, name, note, _ in lines]
    )
    for row, (*_, diff) in zip(rows, lines, strict=True):
        say(*row)
        for line in diff:
            say("    ", Styled(line, _DIFF_COLOURS[line[0]]))
    show_findings(applied.findings)
    changes = ", ".join(f"{count:,} {change}" for change, count in Counter(line[0] for line in lines).items())
    summary = "; ".join(filter(None, [changes or "Nothing was saved", tally(applied.findings)]))
    say(summary, ". This was a dry run: nothing was changed." if dry_run else ".")
