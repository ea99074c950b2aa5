"""The bookkeeping of a loop: at most `width` elements are handed out at a time (its window).

Each element that ends makes room for the next. A retry opens a new round, which first runs again the elements that
failed or were skipped before they started, and then goes on from the cursor. The loop's owner is the batch or element
whose action opened it.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hookline.model.entries import Status

# Why no further element starts. "retry" holds a new round back until the old one's elements have ended.
Halt = Literal["error", "timeout", "verdict", "retry", "cancel"]


class Loop(Struct, frozen=True):
    tenant: str
    id: str
    batch: str
    action: str
    job_version: int
    owner_seq: int  # elements see the owning stream as it was at this entry
    total: int
    width: int
    deadline: int
    stop_on_error: bool = False
    inline: bool = False  # the owner runs the elements itself, so nothing is sent
    awaited: bool = True
    round: int = 1
    cursor: int = 0  # the first index that was never handed out
    redo_from: int | None = None  # where this round goes on searching for elements to run again
    running: int = 0
    success: int = 0
    error: int = 0
    skipped: int = 0
    halt: Halt | None = None
    snapshot: str = ""  # the id of its stored items; each attempt to open the loop uses a new one
    until_held: bool | None = None  # unlike a halt it outlasts a retry, which then runs only the elements that failed
    cancelled: bool = False  # the loop itself was cancelled, or its batch was

    @property
    def is_halted(self) -> bool:
        return self.cancelled or self.halt is not None

    @property
    def starts_no_new(self) -> bool:
        """Whether the elements that have never started are left so."""
        return self.is_halted or bool(self.until_held)

    @property
    def end(self) -> int:
        """The cursor goes no further than this."""
        return self.cursor if self.until_held else self.total

    @property
    def room(self) -> int:
        return 0 if self.is_halted else max(self.width - self.running, 0)

    @property
    def is_finished(self) -> bool:
        return self.running == 0 and (self.is_halted or (self.cursor == self.end and self.redo_from is None))

    @property
    def is_searching(self) -> bool:
        """Whether it has room, and is still looking for earlier rounds' elements to run again."""
        return self.redo_from is not None and self.room > 0

    @property
    def last_handed_out(self) -> int:
        return (self.redo_from or self.cursor) - 1

    def status_of_unstarted(self, index: int) -> Status:
        """The status of an element that has no stream."""
        if self.cancelled:
            return Status.CANCELLED
        is_over = self.until_held or self.halt not in (None, "retry")
        return Status.SKIPPED if is_over and index >= self.cursor else Status.QUEUED

    def counts(self) -> dict[str, int]:
        counts = {"total": self.total, "success": self.success, "error": self.error}
        if self.cancelled:
            rest = self.total - self.success - self.error - self.skipped
            return counts | {"skipped": self.skipped, "cancelled": rest}
        return counts | {"skipped": self.skipped + self.total - self.cursor}


def element_ended(loop: Loop, status: Status, has_verdict: bool = False, ends_loop: bool = False) -> Loop:
    failed = status is Status.ERROR
    return replace(
        loop,
        running=loop.running - 1,
        success=loop.success + (status is Status.SUCCESS),
        error=loop.error + failed,
        skipped=loop.skipped + (status is Status.SKIPPED),
        halt="verdict" if has_verdict else loop.halt or ("error" if failed and loop.stop_on_error else None),
        until_held=ends_loop or loop.until_held,
    )


def at_time(loop: Loop, now_ms: int) -> Loop:
    """The loop, halted if its deadline has passed."""
    if now_ms < loop.deadline or loop.is_finished or loop.halt in ("timeout", "cancel"):
        return loop
    return replace(loop, halt="timeout")


def cancelled(loop: Loop) -> Loop:
    return replace(loop, halt="cancel", cancelled=True)


def reopened(loop: Loop, anew: Loop) -> Loop:
    """The loop as a retry leaves it: with its own items and progress, and the settings of `anew`."""
    inline = anew.inline or (loop.inline and loop.running > 0)  # no message was sent for the element that it handed out
    return replace(
        loop,
        halt="retry",
        job_version=anew.job_version,
        owner_seq=anew.owner_seq,
        width=anew.width if inline == anew.inline else loop.width,
        deadline=anew.deadline,
        stop_on_error=anew.stop_on_error,
        inline=inline,
        awaited=anew.awaited,
    )


def begin_due_round(loop: Loop) -> Loop:
    """Begin the round that a retry asked for, once no element of the old round is running."""
    if loop.halt == "retry" and loop.running == 0:
        return replace(loop, halt=None, round=loop.round + 1, redo_from=0)
    return loop


def hand_out(
    loop: Loop, redo: Sequence[tuple[int, Status]] = (), searched_to: int | None = None
) -> tuple[Loop, list[range]]:
    """Fill the window, and return the indexes of the elements to start.

    `redo` holds the next elements to run again, as many as there is room for. `searched_to` is set if the search for
    them stopped short of the cursor.
    """
    if not (room := loop.room):
        return loop, []
    redo_from = redo[-1][0] + 1 if len(redo) == room else searched_to
    fresh = range(loop.cursor, min(loop.cursor + room - len(redo), loop.end) if redo_from is None else loop.cursor)
    failed = sum(status is Status.ERROR for _, status in redo)
    loop = replace(
        loop,
        cursor=fresh.stop,
        redo_from=redo_from,
        running=loop.running + len(redo) + len(fresh),
        error=loop.error - failed,
        skipped=loop.skipped - (len(redo) - failed),
    )
    return loop, [range(index, index + 1) for index, _ in redo] + ([fresh] if fresh else [])
