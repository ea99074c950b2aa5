"""The topics of the bus."""

from enum import StrEnum


class Topic(StrEnum):
    EVENTS = "events"
    BATCHES = "batches"
    ELEMENTS = "elements"
    MAIL = "mail"
    DEAD_LETTERS = "dead-letters"
