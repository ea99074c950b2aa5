"""Orders that wait for a payment and are cancelled by an event, and what must hold of waits and of cancels."""

import asyncio
from typing import NamedTuple

from hookline.model.entries import ActionEnded, ActionStarted, Cancelling, Ended, OnCancelBegan, Status
from hookline.model.error_codes import OUT_OF_TIME
from hookline.model.ids import batch_of, is_element

BY_ID = {"id": "{{ event.getData().id }}"}
NEVER_S = 86_400


class Order(NamedTuple):
    events: list  # each starts a batch
    fate: str  # paid, undone, both or neither
    payment: object
    undo: object


def saga_job(before, after, on_cancel):
    wait = {"name": "paid", "type": "wait_for_event", "event_type": "paid", "match": BY_ID, "look_back": 60}
    return {
        "trigger": {"type": "event", "event_type": "saga"},
        "cancel_on": [{"event_type": "undo", "match": BY_ID}],
        "actions": [*before, wait | {"timeout": "{{ event.getData().timeout }}", "on_timeout": "continue"}, *after],
        "on_cancel": on_cancel,
    }


async def place_order(random, number, send, is_rushed):
    """`send(kind, data)` publishes an event and returns it. A rushed payment comes just as its batch begins to wait."""

    async def later(kind, is_sent, delay_s):
        await asyncio.sleep(delay_s)
        return await send(kind, {"id": number}) if is_sent else None

    async def start():
        await asyncio.sleep(0.1)
        data = {"id": number, "key": "a", "timeout": 2 if fate == "neither" else NEVER_S}
        return [await send("saga", data) for _ in range(random.choice([1, 1, 1, 1, 6]))]

    fate = random.choice(["paid", "paid", "paid", "undone", "both", "neither"])
    pays_after_s = random.uniform(0.16, 0.19) if is_rushed else random.random() ** 2 * 0.3 + 0.08
    payment = asyncio.create_task(later("paid", fate in ("paid", "both"), pays_after_s))
    events = await start()
    undo = await later("undo", fate in ("undone", "both"), random.random() ** 3 * 2)
    return Order(events, fate, await payment, undo)


def events_reach_their_batches(history):
    by_event = {state.batch.event.id: (batch, state) for batch, state in history.batches.items()}
    noted = set(history.rows("SELECT event, effect, batch FROM event_effects"))
    for order in history.user.orders:
        for batch, state in (by_event[event.id] for event in order.events if event.id in by_event):
            wait = state.actions.get("paid")
            if wait and wait.status is Status.WAITING:
                yield f"{batch} still waits, though it is {order.fate}"
            if wait and wait.status is Status.SUCCESS:
                if wait.result["event_id"] != (payment := order.payment and order.payment.id):
                    yield f"{batch} took {wait.result['event_id']}, and its payment is {payment}"
                if payment and (payment, "woken", batch) not in noted:
                    yield f"{payment} does not list {batch} as woken"
            is_by_event = order.undo and order.undo.id in (state.reason or "")
            if order.undo and is_by_event != ((order.undo.id, "cancelled", batch) in noted):
                yield f"{order.undo.id} and {batch} disagree on whether it cancelled that"
            if order.fate == "undone" and wait and state.status is not Status.CANCELLED:
                yield f"{batch} is {state.status}, though {order.undo.id} cancels it"


def on_cancel_runs_last(history):
    """After the call in flight has been recorded, and after every element of the batch's loops."""
    cancelling, began, loops_before = {}, set(), {}
    for stream, _, entry, _ in history.commits:
        batch = batch_of(stream)
        if is_element(stream):
            if batch not in began:
                loops_before.setdefault(batch, set()).add(stream.split("/")[1])
            elif stream.split("/")[1] in loops_before.get(batch, ()):
                yield f"{stream} went on after on_cancel had begun"
        elif isinstance(entry, Cancelling):
            cancelling[batch] = _open_calls(history.logs[batch], entry)
        elif isinstance(entry, OnCancelBegan):
            began.add(batch)
        elif batch in cancelling and batch not in began:
            if isinstance(entry, ActionStarted) and entry.action not in cancelling[batch]:
                yield f"{batch} started {entry.action} after it was cancelled"
            if isinstance(entry, Ended) and not (entry.error and entry.error.diagnosis == OUT_OF_TIME):
                yield f"{batch} ended without its on_cancel"
    for batch in cancelling:
        if history.states[batch].status is not Status.CANCELLED:
            yield f"{batch} was being cancelled, and is {history.states[batch].status}"
        if dropped := _closed_in_flight(history.logs[batch]):
            yield f"{batch} did not record how its call {dropped} ended"


def _open_calls(log, until):
    last = {getattr(entry, "action", None): entry for entry in log[: log.index(until)]}
    return {action for action, entry in last.items() if isinstance(entry, ActionStarted) and entry.process}


def _closed_in_flight(log):
    closed = (each for each in log if isinstance(each, ActionEnded) and each.status is Status.CANCELLED)
    return next((each.action for each in closed if each.action in _open_calls(log, each)), None)
