"""Records and criteria made of the values that are hardest to compare."""

from hookline.language.criteria import Operator, mismatch
from hookline.model.records import Entity
from tests.integration.features.records.shelf import record

NUMBERS = [0, -0.0, 1, -1, 7, 30, 30.0, 123, 0.1, -1.5, -1.55, 1e22, 1e-7, 1e308, 10**22, 10**40, 10**40 + 1, 20240131]
NUMERIC = ["0", "-0", "7", "007", "+7", "30", "30.0", "3e1", "1.23e2", "0.10", "1e999", "-1e-999", "1e-07", str(10**40)]
TEXTS = [
    "",
    " ",
    "a",
    "A",
    "ab",
    "a\0",
    "a\0b",
    "a\1",
    "\0",
    "%",
    "_",
    "\\",
    '"',
    "'; --",
    "é",
    "\ud800",
    "\uffff",
    "😀",
]
WORDS = ["true", "false", "null", "a.b", "u0000", "30 ", "x" * 250, True, False, None]
DATES = [
    *("2024-01-31", "20240131", "2024-01-31T00:00:00Z", "2024-01-31t01:00+01:00", "2024-01-30T23:00:00-01:00"),
    *("2024-01-31 00:00:00.000001", "0001-01-01T00:00+14:00", "9999-12-31T23:59-14:00", "2024-02-30"),
    *("2023-11-14T22:13:20.001Z", "2023-11-14T22:13:20.0015Z", "2023-11-14T22:13:20.002Z"),
]
NESTED = [[], {}, [30], [30.0], ["30"], [True], [1], [None], {"a": 1, "b": "\0"}, {"b": "\0", "a": 1.0}, ["a", "3e1"]]
VALUES = [*NUMBERS, *NUMERIC, *TEXTS, *WORDS, *DATES, *NESTED]
IDS = [*NUMERIC, "true", "a", "A", "é", "😀", "%", "[]", "0.0000001", "20240131"]
DATA_FIELDS = ["a", "key", "day", "stamp", "\0'"]
FIELDS = [*DATA_FIELDS, "key", "stamp", "a.0", "a.a", "data.key", "id", "published", "created_at", "updated_at"]
ENTITY = Entity.model_validate(
    {
        "name": "person",
        "unique": ["key", "stamp"],
        "schema": {"properties": {"day": {"format": "date"}, "stamp": {"format": "date-time"}}},
    }
)
DATE_FIELDS = {"day", "stamp", "created_at", "updated_at"}


def value_for(field, rng):
    return rng.choice(DATES if field in DATE_FIELDS and rng.random() < 0.8 else VALUES)


def any_criteria(rng, depth=0):
    shape = rng.random() if depth < 3 else 1
    if shape < 0.1:
        return {"$not": any_criteria(rng, depth + 1)}
    if shape < 0.25:
        return {"$any": [any_criteria(rng, depth + 1) for _ in range(rng.randrange(4))]}
    if shape < 0.35:
        return any_criteria(rng, depth + 1) | any_criteria(rng, depth + 1)
    field, operator = rng.choice(FIELDS), rng.choice([*Operator, "eq", "eq", "in"])
    if operator in ("in", "not_in"):
        return {field: {operator: [value_for(field, rng) for _ in range(rng.randrange(8))]}}
    return {field: {operator: rng.random() < 0.5 if operator == "exists" else value_for(field, rng)}}


async def fill(shelf, rng):
    made = [
        record(
            record_id,
            {
                field: value_for(field, rng)
                for field in DATA_FIELDS
                if rng.random() < (0.3 if field == "stamp" else 0.9)
            },
            published=rng.random() < 0.8,
            at=1_700_000_000_000 + age // 40,
        )
        for age, record_id in enumerate(rng.sample([*IDS, *(f"r{n}" for n in range(130))], 130 + len(IDS)))
    ]
    return [each for each, won in zip(made, await shelf.create(ENTITY, *made), strict=True) if won]


def matching(stored, criteria):
    return [r for r in stored if not mismatch(criteria, r.as_json(), is_record=True, date_fields=ENTITY.date_fields)]
