from enum import StrEnum


class Topic(StrEnum):
    EVENTS = "events"
    BATCHES = "batches"
    ELEMENTS = "elements"
    DEAD_LETTERS = "dead-letters"
