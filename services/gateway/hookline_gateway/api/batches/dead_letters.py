"""Sends dead letters on their way again, or drops them."""

from hookline.adapters.blobs.payloads import events_folder
from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import ConflictError
from hookline.core.worker.dead_letters import DeadLetter, LetterRow, RemoveLetter, decode_dead_letter, find_letter
from hookline.features.senders.sources import get_source
from hookline.features.senders.upstream import upstream_event
from hookline.model.codec import decode_message, encode
from hookline.model.errors import HooklineError, MalformedError, NotFoundError, StateError, UnavailableError
from hookline.model.events import Event
from hookline.model.messages import Message
from hookline.model.topics import Topic
from hookline.runtime import Runtime


async def letter_row(runtime: Runtime, letter: str) -> LetterRow:
    if (row := await find_letter(runtime.database, letter)) is None:
        raise _gone(letter)
    return row


async def open_letter(runtime: Runtime, row: LetterRow) -> DeadLetter:
    return decode_dead_letter(await runtime.payloads.unpack(row.body))


async def redrive(runtime: Runtime, letter: str) -> None:
    """It is read here, so that one which would only come back stays as it is."""
    row = await letter_row(runtime, letter)
    try:
        if message := await _message_in(runtime, await open_letter(runtime, row)):
            await runtime.tenants.get(message.tenant)
    except UnavailableError:
        raise
    except HooklineError as error:
        raise StateError(f"it cannot be sent again: {error}") from None
    await _remove(runtime, letter, *([await _send(runtime, message)] if message else []))


async def discard(runtime: Runtime, letter: str) -> None:
    """A large one's blob is left to retention: the copy on the dead-letter topic points to it."""
    await letter_row(runtime, letter)
    await _remove(runtime, letter)


async def _message_in(runtime: Runtime, letter: DeadLetter) -> Message | None:
    """An upstream message becomes the event that its source would make of it now; None, for a tombstone."""
    if letter.tenant is not None:
        source = await get_source(runtime.database, letter.tenant, letter.topic)
        return upstream_event(letter.as_delivery(), source, runtime.clock, runtime.settings)
    try:
        text = letter.value.decode()
    except UnicodeDecodeError as error:
        raise MalformedError(f"not a readable message: {error}") from None
    return decode_message(await runtime.payloads.unpack(text))


async def _send(runtime: Runtime, message: Message) -> Send:
    if not isinstance(message, Event):
        return Send.of(message)
    body = await runtime.payloads.pack(encode(message), events_folder(message.tenant))
    return Send(Topic.EVENTS, body, message.ordering_key)


async def _remove(runtime: Runtime, letter: str, *sends: Send) -> None:
    try:
        await runtime.journal.commit([RemoveLetter(letter), *sends])
    except ConflictError:
        raise _gone(letter) from None


def _gone(letter: str) -> NotFoundError:
    return NotFoundError(f"there is no dead letter {letter!r:.200}; it may have been re-driven or discarded")
