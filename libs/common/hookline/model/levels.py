"""Features that an older process would get wrong. They are refused until no such process is alive.

Each process writes LEVEL in its heartbeat. The first release writes none, which counts as 0. To add such a feature,
raise LEVEL unless that has been done since the last release, and name the feature here.
"""

from typing import NamedTuple

LEVEL = 1


class Feature(NamedTuple):
    name: str  # as users know it
    level: int  # the first that understands it


RECORD_INDEXES = Feature("an entity's indexes", 1)
