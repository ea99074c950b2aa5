"""What a write that before jobs decide about would do to its record."""

from typing import NamedTuple

from hookline.model.values import JsonObject
from hookline_gateway.console.diffs import DiffLine, hunks_between
from hookline_gateway.console.formatting import as_json, brief
from hookline_gateway.console.rendering import run_in_thread
from hookline_gateway.console.visits import Visit

MOST_LINES = 400
LONGEST_LINE = 2_000


class WriteDifference(NamedTuple):
    verb: str
    entity: str
    record: str
    hunks: list[list[DiffLine]]
    is_cut_short: bool
    is_overtaken: bool  # the write is still held, and the record is no longer as it found it


def record_text(record: JsonObject | None) -> str:
    return f"{as_json(record['data'])}\n{'Published' if record['published'] else 'Unpublished'}" if record else ""


async def difference_of(visit: Visit, process_id: str, *, is_held: bool) -> WriteDifference | None:
    """None for an operation."""
    write = await visit.api.find(f"/processes/{process_id}/write")
    if not write or not (record := write["after"] or write["before"]):
        return None
    before, after, entity, record_id = write["before"], write["after"], record["entity"], record["id"]
    hunks = await run_in_thread(visit.request, lambda: hunks_between(record_text(before), record_text(after)))
    is_overtaken = is_held and _revision(await visit.api.find(f"/records/{entity}/{record_id}")) != _revision(before)
    verb = "Change" if before and after else "Create" if after else "Delete"
    return WriteDifference(verb, entity, record_id, shown := _shortened(hunks), shown != hunks, is_overtaken)


def _revision(record: JsonObject | None) -> tuple[str, int] | None:
    return (record["created_at"], record["version"]) if record else None


def _shortened(hunks: list[list[DiffLine]]) -> list[list[DiffLine]]:
    shown, room = [], MOST_LINES
    for lines in hunks:
        if room > 0:
            shown.append([line._replace(text=brief(line.text, LONGEST_LINE)) for line in lines[:room]])
        room -= len(lines)
    return shown
