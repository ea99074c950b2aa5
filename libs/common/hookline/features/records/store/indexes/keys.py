"""The keys that a record has in an index. They are stored, so their form must never change.

A key is the index's id, a section, a part for each field and the record's serial, each followed by a dot. A part is
the start of the value's bytes in `ordering`, in hexadecimal. Values that may be equal share it, such as 30 and "30.0",
so a key only finds candidates.
"""

from functools import lru_cache
from typing import NamedTuple

from hookline.features.records.store import ordering
from hookline.features.records.store.matching import value_at
from hookline.language.criteria import Location, locate
from hookline.model.records import Entity, Record
from hookline.model.values import dump_json, load_json

Layout = tuple[Location, ...]  # an index's fields. It changes if the schema makes one a date

MOST_PART_BYTES = 128
MISSING = ordering.MISSING.hex()
END = "~"  # sorts after every part and serial
CREATED_AT = locate("created_at", True)

# The sections. One that is a field's number has the text of values that sort as numbers or dates, such as "0042".
BY_VALUE = "v"
BY_AGE = "a"  # leaves out a last field `created_at`, whose order is that of the serial


class Index(NamedTuple):
    id: str
    layout: Layout

    def section(self, name: str | int) -> str:
        return f"{self.id}.{name}."

    def keys(self, tails: list[str]) -> set[str]:
        return {f"{self.id}.{tail}" for tail in tails}

    def value_key(self, record: Record) -> str:
        return f"{self.id}.{tails_of(self.layout, record)[0]}"


def layouts_of(entity: Entity) -> list[Layout]:
    return [tuple(locate(field, True, entity.date_fields) for field in fields) for fields in entity.indexes]


def dump_layout(layout: Layout) -> str:
    return dump_json([list(location) for location in layout])


@lru_cache(maxsize=2_000)
def load_layout(text: str) -> Layout:
    return tuple(Location(tuple(path), own, is_date) for path, own, is_date in load_json(text))


def tails_of(layout: Layout, record: Record) -> list[str]:
    """The record's keys, without the index's id. The first is in the section BY_VALUE."""
    tails, leading, serial = [], "", f"{record.serial}."
    for number, location in enumerate(layout):
        encoded = ordering.field_bytes(record, location)
        if not is_timestamp(location) and not ordering.is_text(encoded):
            if isinstance(value := value_at(record, location), str):
                tails.append(f"{number}.{leading}{part(ordering.text_bytes(value))}.{serial}")
        elif has_age_section(layout) and number == len(layout) - 1:
            tails.append(f"{BY_AGE}.{leading}{serial}")
        leading += f"{part(encoded)}."
    return [f"{BY_VALUE}.{leading}{serial}", *tails]


def has_age_section(layout: Layout) -> bool:
    return len(layout) > 1 and layout[-1] == CREATED_AT


def is_timestamp(location: Location) -> bool:
    return location.own and location.is_date


def part(encoded: bytes | None) -> str:
    return MISSING if encoded is None else encoded[:MOST_PART_BYTES].hex()


def is_cut(key_part: str) -> bool:
    """Whether values that sort differently may share the part."""
    return len(key_part) >= 2 * MOST_PART_BYTES


def serial_in(key: str) -> str:
    return key.rsplit(".", 2)[1]
