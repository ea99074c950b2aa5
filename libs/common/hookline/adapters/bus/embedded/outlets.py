"""The embedded mode's outlets: a file for each topic, with a CloudEvent on each line."""

import os
from collections.abc import Sequence
from pathlib import Path

from hookline.adapters.bus.interface import OutletMessage
from hookline.model.errors import UnavailableError
from hookline.model.values import dump_json


def append_events(path: Path, messages: Sequence[OutletMessage]) -> None:
    """Blocks until they are on the disk."""
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write("".join(map(_line, messages)).encode())  # in one piece, as tenants may share a topic
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise UnavailableError(f"cannot append to outlets/{path.name}: {error.strerror}") from error


def _line(message: OutletMessage) -> str:
    attributes = dump_json(message.attributes | ({"partitionkey": message.key} if message.key else {}))
    return f'{attributes.removesuffix("}")},"data":{message.data}}}\n'
