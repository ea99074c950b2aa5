"""How the draft's replay of one event differs from the saved job's."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from hookline.core.catalog.catalog import Catalog
from hookline.dry_runs.diffs import Absent
from hookline.dry_runs.effects import Effect
from hookline.dry_runs.reports import Change, EffectKind, Subject
from hookline.engine.state import State
from hookline.engine.verdicts import verdict_of
from hookline.model.entries import Status
from hookline.model.values import Json, JsonObject, dump_json, same_json
from hookline_gateway.backtests.recording import RecordedStream
from hookline_gateway.backtests.replay import Replay

MOST_NAMED_FIELDS = 4
MOST_LISTED_EFFECTS = 5

_WORDS: dict[EffectKind, tuple[str, str, str]] = {
    "request": ("makes a new request", "no longer makes a request", "the request changes"),
    "mail": ("sends a new mail", "no longer sends a mail", "the mail changes"),
    "write": ("makes a new write", "no longer makes a write", "the write changes"),
    "file": ("writes a new file", "no longer writes a file", "the file changes"),
    "event": ("emits a new event", "no longer emits an event", "the event changes"),
    "job": ("newly starts a job", "no longer starts a job", "what it starts changes"),
    "reply": ("gives a reply of its own", "no longer gives a reply of its own", "the reply changes"),
}


class Finding(NamedTuple):
    summary: str
    subject: Subject
    change: Change
    before: Json = Absent
    after: Json = Absent
    action: str | None = None
    path: str | None = None


def differences(saved: Replay, draft: Replay) -> Iterator[Finding]:
    if saved.labels is not None and draft.labels is not None and saved.labels != draft.labels:
        names = ", ".join(sorted({name for name, _ in saved.labels.items() ^ draft.labels.items()}))
        yield Finding(f"the labels change: {names}", "labels", "changed", saved.labels, draft.labels, path=names)
    if saved.reason or draft.reason:
        if not draft.reason:
            yield Finding("newly matches", "match", "added", {"not run": saved.reason}, _run_summary(draft))
        elif not saved.reason:
            yield Finding("no longer matches", "match", "removed", _run_summary(saved), {"not run": draft.reason})
        return
    if saved.state and draft.state:
        yield from _of_ends(saved.state, draft.state)
        yield from _of_outputs(saved.state, draft.state, saved.catalog)
    for old, new in _pairs(saved.effects, draft.effects):
        # A halted replay's later effects are unknown, so they do not count as missing.
        if (old or not saved.halt) and (new or not draft.halt):
            yield _of_effects(old, new)


def unknowns(saved: Replay, draft: Replay, recorded: RecordedStream) -> Iterator[Finding]:
    if draft.reason:
        return
    if halt := draft.halt or saved.halt:
        halted = draft if draft.halt else saved
        last = [
            each.shown for each in halted.effects[-1:] if each.kind == "request" and each.made_by.action == halt.action
        ]
        summary = _about(halt.action, halt.reason if draft.halt else f"{halt.reason} of the saved job")
        yield Finding(
            summary, "request" if last else "status", "unknown", Absent, last[0] if last else Absent, halt.action
        )
    end, state = recorded.first_end, saved.state
    is_same_job = state and recorded.started_at and recorded.job_version == state.job_version
    if end and state and is_same_job and end.status not in (state.status, Status.CANCELLED):
        summary = f"the saved job replays to {state.status}, but really ended {end.status}"
        yield Finding(summary, "status", "unknown", _end(end.status, end.error), _end(state.status, state.error))


def _run_summary(replay: Replay) -> JsonObject:
    story = _end(replay.state.status, replay.state.error) if replay.state else {}
    listed = [
        {each.kind: {key: value for key, value in each.shown.items() if value not in (None, [], {})}}
        for each in replay.effects[:MOST_LISTED_EFFECTS]
    ]
    return story | ({"effects": listed} if listed else {}) or {"runs": True}


def _end(status: Status, error: Json) -> JsonObject:
    return {"status": status.value} | ({"action": error.action, "error": error.message} if error else {})


def _of_ends(old: State, new: State) -> Iterator[Finding]:
    failed_at, fails_at = (state.error.action if state.error else None for state in (old, new))
    if old.status is not new.status or failed_at != fails_at:
        was, now = (
            f"{state.status} at {at}" if at else state.status for state, at in ((old, failed_at), (new, fails_at))
        )
        before, after = _end(old.status, old.error), _end(new.status, new.error)
        yield Finding(f"status: {was} → {now}", "status", "changed", before, after, fails_at or failed_at)
    if new.batch.event.process or old.verdict or new.verdict:
        before, after = _verdict(old), _verdict(new)
        if before["status"] != after["status"]:
            yield Finding(f"verdict: {before['status']} → {after['status']}", "verdict", "changed", before, after)
        elif before != after:
            yield Finding("the verdict's reason or redirect changes", "verdict", "changed", before, after)


def _of_outputs(old: State, new: State, catalog: Catalog) -> Iterator[Finding]:
    before, after = (catalog.reveal(state.output, state.sealed_output) for state in (old, new))
    if old.status is new.status and not same_json(before, after):
        paths = list(dict.fromkeys(_changed_paths([before, after, old.output, new.output])))
        named = ", ".join(paths[:MOST_NAMED_FIELDS]).strip() + (" and more" if paths[MOST_NAMED_FIELDS:] else "")
        summary = f"the output changes: {named}".removesuffix(": ")
        yield Finding(summary, "output", "changed", old.output, new.output, path=named or None)


def _verdict(state: State) -> JsonObject:
    verdict = verdict_of(state)
    return {
        "status": verdict and verdict.status,
        "reason": verdict and verdict.reason,
        "redirect": verdict and verdict.redirect,
    }


def _pairs(old: Sequence[Effect], new: Sequence[Effect]) -> Iterator[tuple[Effect | None, Effect | None]]:
    """The effects that differ, old with new. One that only moved to another element or action is no difference."""
    if len(old) == len(new) and all(same_json(one.real, other.real) for one, other in zip(old, new, strict=True)):
        return
    _, old, new = _matched(old, new, lambda effect: (effect.kind, dump_json(_sorted(effect.real))))
    changed, old, new = _matched(old, new, lambda effect: (effect.kind, effect.made_by))
    yield from changed
    yield from ((each, None) for each in old)
    yield from ((None, each) for each in new)


def _matched(
    old: Sequence[Effect], new: Sequence[Effect], key: Callable[[Effect], Hashable]
) -> tuple[list[tuple[Effect, Effect]], list[Effect], list[Effect]]:
    """Pairs the effects that have the same key, in order. Also returns the unpaired old and new ones."""
    waiting: defaultdict[Hashable, deque[Effect]] = defaultdict(deque)
    for effect in old:
        waiting[key(effect)].append(effect)
    pairs, unmatched = [], []
    for effect in new:
        if like := waiting[key(effect)]:
            pairs.append((like.popleft(), effect))
        else:
            unmatched.append(effect)
    return pairs, [effect for like in waiting.values() for effect in like], unmatched


def _sorted(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value


def _of_effects(old: Effect | None, new: Effect | None) -> Finding:
    effect = new or old
    assert effect
    kind, action = effect.kind, effect.made_by.action
    added, removed, changed = _WORDS[kind]
    if old is None:
        return Finding(_about(action, added), kind, "added", Absent, effect.shown, action)
    if new is None:
        return Finding(_about(action, removed), kind, "removed", effect.shown, Absent, action)
    paths = list(dict.fromkeys(_changed_paths([old.real, new.real, old.shown, new.shown])))
    if kind == "file" and "content" in paths:
        paths = [path for path in paths if path not in ("size", "sha256")]
    named = ", ".join(paths[:MOST_NAMED_FIELDS]) + (" and more" if paths[MOST_NAMED_FIELDS:] else "")
    return Finding(_about(action, f"{changed}: {named}"), kind, "changed", old.shown, new.shown, action, named)


def _changed_paths(values: Sequence[Json], path: str = "") -> Iterator[str]:
    """The paths that differ, stopping at masked values. List indexes become `*`, so that like changes are grouped."""
    old, new, old_shown, new_shown = values
    if same_json(old, new):
        return
    are_mappings = all(isinstance(each, dict) for each in values)
    if are_mappings and (old.keys(), new.keys()) == (old_shown.keys(), new_shown.keys()):
        for key in old | new:
            yield from _changed_paths([each.get(key, Absent) for each in values], f"{path}.{key:.60}".removeprefix("."))
    elif all(isinstance(each, list) and len(each) == len(old) for each in values):
        for items in zip(*values, strict=True):
            yield from _changed_paths(items, f"{path}.*")
    else:
        yield path + (" (secret)" if old_shown == new_shown else "")


def _about(action: str | None, text: str) -> str:
    return f"{action}: {text}" if action else text
